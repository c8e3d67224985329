package dial

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/pglean/pglean/conninfo"
)

const maxTLSFile = 64 << 20

var errNoCertFile = errors.New("sslcert names no file")

// tlsFiles reads a config's TLS files at each handshake, so that rotation needs
// no signal, and parses them only when they have changed.
type tlsFiles struct {
	trusted memo[*trust]
	client  memo[*tls.Certificate]
}

// A memo keeps the last value parsed, and the bytes that it came from.
type memo[T any] struct {
	mu      sync.Mutex
	sources [][]byte
	value   T
}

func (m *memo[T]) get(sources [][]byte, parse func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.EqualFunc(m.sources, sources, bytes.Equal) {
		value, err := parse()
		if err != nil {
			return value, err
		}
		m.sources, m.value = sources, value
	}
	return m.value, nil
}

// trust returns what to check the server's certificate against, or nil if
// sslmode asks for no check.
func (f *tlsFiles) trust(cfg *conninfo.Config) (*trust, error) {
	if cfg.SSLMode == "allow" || cfg.SSLMode == "prefer" {
		return nil, nil
	}
	var roots []byte
	if cfg.SSLRootCert != "system" {
		var err error
		roots, _, err = readSetting(cfg.SSLRootCert, "root.crt")
		switch {
		case err != nil:
			return nil, blame("sslrootcert", err)
		case roots == nil && cfg.SSLMode == "require" && cfg.SSLCRL == "" && cfg.SSLCRLDir == "":
			return nil, nil
		case roots == nil:
			return nil, errors.New("there is no root certificate to verify the server with: " +
				"set sslrootcert to a file, or to system for the public authorities")
		}
	}
	lists, err := readRevocationLists(cfg)
	if err != nil {
		return nil, err
	}
	return f.trusted.get(append(lists, roots), func() (*trust, error) { return parseTrust(roots, lists) })
}

// hashedName is how "openssl rehash" names a revocation list.
var hashedName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.(r\d+|crl)$`) })

func readRevocationLists(cfg *conninfo.Config) (lists [][]byte, err error) {
	if cfg.SSLCRL != "" || cfg.SSLCRLDir == "" {
		list, _, err := readSetting(cfg.SSLCRL, "root.crl")
		if err != nil {
			return nil, blame("sslcrl", err)
		}
		if list != nil {
			lists = append(lists, list)
		}
	}
	if cfg.SSLCRLDir == "" {
		return lists, nil
	}
	entries, err := os.ReadDir(cfg.SSLCRLDir)
	if err != nil {
		return nil, blame("sslcrldir", err)
	}
	for _, entry := range entries {
		if hashedName().MatchString(entry.Name()) {
			list, _, err := readFile(filepath.Join(cfg.SSLCRLDir, entry.Name()))
			if err != nil {
				return nil, blame("sslcrldir", err)
			}
			lists = append(lists, list)
		}
	}
	if lists == nil {
		return nil, errors.New("sslcrldir holds no revocation list named *.r0 or *.crl")
	}
	return lists, nil
}

// identity returns the client's certificate, or nil if it has none.
func (f *tlsFiles) identity(cfg *conninfo.Config) (*tls.Certificate, error) {
	if cfg.SSLCertMode == "disable" {
		return nil, nil
	}
	chain, _, err := readSetting(cfg.SSLCert, "postgresql.crt")
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return nil, fmt.Errorf("%w: %w", errNoCertFile, err)
	case err != nil:
		return nil, blame("sslcert", err)
	case chain == nil && cfg.SSLCertMode == "require":
		return nil, errors.New("sslcertmode=require, but no sslcert is given")
	case chain == nil:
		return nil, nil
	}
	key, info, err := readSetting(string(cfg.SSLKey), "postgresql.key")
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the "path" may be a key that has lost its PEM header
	}
	switch {
	case err != nil:
		return nil, blame("sslkey", err)
	case key == nil:
		return nil, errors.New("there is a client certificate, but no sslkey")
	case info != nil && info.Mode().Perm()&0o027 != 0 && runtime.GOOS != "windows":
		return nil, errors.New("the sslkey file is open to other users; chmod it to 0600 or 0640")
	}
	var roots []byte
	if cfg.SSLRootCert != "system" {
		roots, _, _ = readSetting(cfg.SSLRootCert, "root.crt") // trust reports a fault where it matters
	}
	return f.client.get([][]byte{chain, key, roots}, func() (*tls.Certificate, error) {
		plain, err := plainKey(key, string(cfg.SSLPassword))
		if err != nil {
			return nil, blame("sslkey", err)
		}
		pair, err := tls.X509KeyPair(clientChain(chain, roots), plain)
		return &pair, blame("sslcert and sslkey", err)
	})
}

// readSetting returns the PEM text in value, or the file that it names. With no
// value it returns the user's default file, or nil if there is none.
func readSetting(value, defaultName string) ([]byte, fs.FileInfo, error) {
	if strings.Contains(value, "-----BEGIN") {
		return []byte(value), nil, nil
	}
	data, info, err := readFile(cmp.Or(value, conninfo.UserFile(".postgresql/"+defaultName, defaultName)))
	// A service often inherits a $HOME that it may not look in. info tells that
	// from a file that is there but unreadable.
	if value == "" && info == nil && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)) {
		return nil, nil, nil
	}
	return data, info, err
}

func readFile(path string) ([]byte, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxTLSFile {
		return nil, info, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("not a plain file of at most %d MiB", maxTLSFile>>20)}
	}
	data, err := os.ReadFile(path)
	if err == nil && len(data) == 0 {
		err = &fs.PathError{Op: "read", Path: path, Err: errors.New("the file is empty")}
	}
	return data, info, err
}

// blocks returns the PEM blocks whose type ends in kind. Data that is not PEM is
// taken as one block of DER.
func blocks(data []byte, kind string) (found []*pem.Block) {
	if !bytes.Contains(data, []byte("-----BEGIN")) {
		return []*pem.Block{{Type: kind, Bytes: data}}
	}
	// A bundle joined from files that Windows saved has a mark before each.
	data = bytes.ReplaceAll(data, []byte("\uFEFF"), nil)
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, kind) {
			found = append(found, block)
		}
	}
	return found
}
