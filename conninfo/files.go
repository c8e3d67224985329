package conninfo

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

const maxLine = 64 << 10

// UserFile returns the path of one of libpq's files in the user's home: unix
// names it there, and windows under %APPDATA%\postgresql. With no home it
// returns "".
func UserFile(unix, windows string) string {
	if runtime.GOOS == "windows" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return ""
		}
		return filepath.Join(dir, "postgresql", windows)
	}
	home, err := os.UserHomeDir()
	if err != nil { // daemons often run without $HOME
		current, err := user.Current()
		if err != nil {
			return ""
		}
		home = current.HomeDir
	}
	return filepath.Join(home, unix)
}

// scanLines calls visit with each line and its number until it returns false.
func scanLines(r io.Reader, visit func(number int, line string) bool) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	for number := 1; lines.Scan(); number++ {
		line := strings.TrimRight(strings.TrimPrefix(lines.Text(), byteOrderMark), "\r")
		if strings.Contains(line, "\x00") {
			return fmt.Errorf("line %d holds a NUL byte; save the file as UTF-8", number)
		}
		if strings.Contains(line, "\r") {
			return fmt.Errorf("line %d holds a lone carriage return; end lines with LF or CRLF", number)
		}
		if !visit(number, line) {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.New("a line is longer than 64 KiB")
	}
	return lines.Err()
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// FilePassword returns the password that the password file holds for h, or ""
// if it holds none. An error says why a file that exists cannot be used.
func (c *Config) FilePassword(h Host) (string, error) {
	path := c.PassFile
	if path == "" {
		path = UserFile(".pgpass", "pgpass.conf")
	}
	info, err := os.Stat(path)
	switch {
	case absent(err) && c.PassFile == "":
		return "", nil
	case err != nil:
		return "", fmt.Errorf("password file: %w", err)
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("password file %s is not a plain file", path)
	case info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows":
		return "", fmt.Errorf("password file %s is open to other users; chmod it to 0600", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("password file: %w", err)
	}
	defer func() { _ = file.Close() }()

	host := cmp.Or(h.Name, h.Addr)
	alias := host
	if h.Unix() && host == defaultHost() {
		alias = "localhost"
	}
	rest := [...]string{fmt.Sprint(h.Port), cmp.Or(c.Database, c.User), c.User}
	var password string
	err = scanLines(file, func(_ int, line string) bool {
		for _, host := range []string{host, alias} {
			if tail, ok := matchFields(line, host, rest[0], rest[1], rest[2]); ok && line[0] != '#' {
				password, _, _ = cutField(tail)
				return false
			}
		}
		return true
	})
	if err != nil {
		return "", fmt.Errorf("password file %s: %w", path, err)
	}
	return password, nil
}

// matchFields returns what follows the fields that line starts with, if each is
// the one wanted or a wildcard.
func matchFields(line string, wanted ...string) (tail string, ok bool) {
	for _, want := range wanted {
		field, rest, ok := cutField(line)
		wild := strings.HasPrefix(line, "*:")
		// libpq needs no escape for a colon of the wanted value, as in ::1.
		for ok && !wild && strings.HasPrefix(want, field+":") {
			want = want[len(field)+1:]
			field, rest, ok = cutField(rest)
		}
		if !ok || !wild && field != want {
			return "", false
		}
		line = rest
	}
	return line, true
}

// cutField cuts s at its first unescaped colon, and unescapes what came before.
func cutField(s string) (field, rest string, found bool) {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == ':' {
			return b.String(), s[i+1:], true
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String(), "", false
}

// findService returns a service's pairs from the user's file, or else from the
// system's. The two are never merged.
func findService(service, userFile string) ([]Setting, error) {
	if err := cmp.Or(checkText("service", service), checkText("servicefile", userFile)); err != nil {
		return nil, err
	}
	paths := []string{cmp.Or(userFile, UserFile(".pg_service.conf", ".pg_service.conf"))}
	if dir := os.Getenv("PGSYSCONFDIR"); dir != "" {
		paths = append(paths, filepath.Join(dir, "pg_service.conf"))
	} else { // libpq has one compiled in: Debian's, or Red Hat's
		paths = append(paths, "/etc/postgresql-common/pg_service.conf", "/etc/sysconfig/pgsql/pg_service.conf")
	}
	for _, path := range paths {
		// A daemon often inherits a $HOME that it may not look in.
		if _, err := os.Stat(path); err != nil && (path != userFile || path == "") {
			continue
		}
		pairs, found, err := readService(path, service)
		if err != nil {
			return nil, fmt.Errorf("service file %s: %w", path, err)
		}
		if found {
			return pairs, nil
		}
	}
	return nil, fmt.Errorf("service %q is not defined in %s", service, strings.Join(paths, " or "))
}

func readService(path, service string) (pairs []Setting, found bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, false, errors.Unwrap(err) // the caller names the path
	}
	defer func() { _ = file.Close() }()
	var fault error
	err = scanLines(file, func(number int, line string) bool {
		line = strings.Trim(line, spaces)
		switch {
		case strings.HasPrefix(line, "["):
			if found {
				return false
			}
			found = strings.HasPrefix(line[1:], service+"]")
		case found && line != "" && line[0] != '#':
			name, value, ok := strings.Cut(line, "=")
			if !ok || !wellFormedKey(name) {
				fault = fmt.Errorf("line %d is not key=value, with no space before the =", number)
			} else if name == "service" || name == "servicefile" {
				fault = fmt.Errorf("line %d: a service cannot name another", number)
			}
			pairs = append(pairs, Setting{name, value})
		}
		return fault == nil
	})
	return pairs, found, cmp.Or(fault, err)
}
