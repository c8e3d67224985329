package dial

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/wire"
)

// A fake is the server's end of a connection, for what no real one sends. It
// ignores I/O errors, since the client is expected to hang up on it.
type fake struct{ conn net.Conn }

// newFake returns the URL of a server that runs script, then keeps silent until
// the client closes its socket. A client that never does hangs the test.
func newFake(t *testing.T, script func(*fake)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				script(&fake{conn})
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		check(t, listener.Close())
		running.Wait()
	})
	return "postgres://u:" + pgtest.Password + "@" + listener.Addr().String() + "/d?sslmode=disable"
}

// startup reads a message that has no kind byte.
func (f *fake) startup() string {
	var size uint32
	if binary.Read(f.conn, binary.BigEndian, &size) != nil {
		return ""
	}
	body, _ := io.ReadAll(io.LimitReader(f.conn, int64(size)-4))
	return string(body)
}

func (f *fake) read() string {
	_, _ = f.conn.Read(make([]byte, 1))
	return f.startup()
}

func (f *fake) write(messages ...string) { _, _ = io.WriteString(f.conn, strings.Join(messages, "")) }

func (f *fake) startTLS(pair *pgtest.KeyPair) {
	f.startup()
	f.write("S")
	f.serveTLS(pair)
}

func (f *fake) serveTLS(pair *pgtest.KeyPair) {
	f.conn = tls.Server(f.conn, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{pair.Cert.Raw}, PrivateKey: pair.Key}}})
}

func message(kind byte, body string) string {
	b, at := wire.Begin(nil, kind)
	return string(wire.End(append(b, body...), at))
}

func authRequest(code byte, data string) string {
	return message('R', "\x00\x00\x00"+string(code)+data)
}

var (
	authOK  = authRequest(wire.AuthOK, "")
	keyData = message('K', "pid_key_")
	ready   = message('Z', "I")
	notice  = message('N', "SWARNING\x00Mhello\x00\x00")
)

func TestLyingServer(t *testing.T) {
	for name, tt := range map[string]struct{ suffix, sends, want string }{
		"huge error":           {"", "E\x3f\xff\xff\x00", "above the limit"},
		"huge request":         {"", "R\x40\x00\x00\x00", "impossible length"},
		"negative length":      {"", "R\xff\xff\xff\xff", "impossible length"},
		"short length":         {"", "R\x00\x00\x00\x03", "impossible length"},
		"a web server":         {"", "HTTP/1.1 400 Bad Request\r\n", "broke the protocol"},
		"malformed error":      {"", message('E', "M"), "malformed"},
		"ready at once":        {"", ready, "out of turn"},
		"key before sign-in":   {"", keyData, "out of turn"},
		"setting too early":    {"", message('S', "a\x00b\x00"), "out of turn"},
		"malformed setting":    {"", authOK + message('S', "a"), "malformed"},
		"second sign-in":       {"&require_auth=none,password", authOK + authRequest(wire.AuthCleartext, ""), "out of turn"},
		"second key":           {"", authOK + keyData + keyData, "out of turn"},
		"short key":            {"", authOK + message('K', "pid_"), "malformed"},
		"a row":                {"", authOK + message('D', "\x00\x00"), "out of turn"},
		"in a transaction":     {"", authOK + message('Z', "T"), "inside a transaction"},
		"another encoding":     {"", authOK + message('S', "client_encoding\x00SJIS\x00") + ready, "client_encoding"},
		"endless notices":      {"", strings.Repeat(notice, 1001), "over 1000 messages"},
		"endless settings":     {"", authOK + strings.Repeat(message('S', "a\x00"+strings.Repeat("b", 60000)+"\x00"), 20), "1048576 bytes"},
		"SCRAM skipped":        {"", authRequest(wire.AuthSASL, "SCRAM-SHA-256\x00\x00") + authOK + ready, "without proving"},
		"version not asked":    {"", message('v', "\x00\x03\x00\x02\x00\x00\x00\x00"), "not on offer"},
		"version 2":            {"&max_protocol_version=3.2", message('v', "\x00\x02\x00\x00\x00\x00\x00\x00"), "not on offer"},
		"version too old":      {"&min_protocol_version=3.2", message('v', "\x00\x03\x00\x00\x00\x00\x00\x00"), "min_protocol_version"},
		"version twice":        {"&max_protocol_version=3.2", strings.Repeat(message('v', "\x00\x03\x00\x00\x00\x00\x00\x00"), 2), "out of turn"},
		"injected before TLS":  {"&sslmode=require", "S" + authOK + ready, "unencrypted bytes"},
		"injected, and prefer": {"&sslmode=prefer", "S" + authOK + ready, "unencrypted bytes"},
		"error before TLS":     {"&sslmode=prefer", message('E', "M"+pgtest.Password+"\x00\x00"), "see its log"},
		"nonsense before TLS":  {"&sslmode=prefer", "?", "is it PostgreSQL"},
		"no role":              {"&target_session_attrs=primary", authOK + ready + ready, "out of turn"},
	} {
		t.Run(name, func(t *testing.T) {
			_ = refused(t, newDialer(t, newFake(t, func(f *fake) { f.startup(); f.write(tt.sends) })+tt.suffix), tt.want)
		})
	}
}

func TestDirectTLSNeedsALPN(t *testing.T) {
	pair := pgtest.Shared(t).Cert
	url := newFake(t, func(f *fake) { f.serveTLS(pair); f.startup() })
	_ = refused(t, newDialer(t, url+"&sslmode=require&sslnegotiation=direct"), "ALPN")
}

func TestMinimalServer(t *testing.T) {
	url := newFake(t, func(f *fake) {
		if got, want := f.startup(), "\x00\x03\x00\x00user\x00u\x00database\x00d\x00client_encoding\x00UTF8\x00\x00"; got != want {
			t.Errorf("start-up message = %q, want %q", got, want)
		}
		f.write(notice, authOK, notice, ready)
		f.read() // it reported no role, so it is asked
		f.write(message('T', ""), message('D', "\x00\x02\x00\x00\x00\x02on\x00\x00\x00\x03off"), message('C', "\x00"), ready)
	})
	var heard string
	link, err := newDialer(t, url+"&target_session_attrs=standby").Connect(t.Context(), func(e *wire.Error) { heard += e.Message })
	check(t, err)
	defer link.hangUp()
	if err := link.Cancel(t.Context()); heard != "hellohello" || err == nil {
		t.Errorf("heard %q; a cancel without a key gave %v", heard, err)
	}
}

// A real server does OAuth only with a validator module written in C.
func TestOAuth(t *testing.T) {
	pair := pgtest.Shared(t).Cert
	url := newFake(t, func(f *fake) {
		f.startTLS(pair)
		f.startup()
		f.write(authRequest(wire.AuthSASL, "OAUTHBEARER\x00\x00"))
		if strings.HasSuffix(f.read(), "n,,\x01auth=Bearer good\x01\x01") {
			f.write(authOK, ready)
			return
		}
		f.write(authRequest(wire.AuthSASLContinue, `{"status":"invalid_token"}`))
		if f.read() == "\x01" {
			f.write(message('E', "SFATAL\x00C28000\x00Mbad token\x00\x00"))
		}
	})
	with := func(token string) *Dialer {
		return newDialer(t, url+"&sslmode=prefer&require_auth=oauth", func(c *conninfo.Config) {
			c.OAuthTokenFunc = func(context.Context, conninfo.Host) (string, error) { return token, nil }
		})
	}
	connect(t, with("good"))
	_ = refused(t, with("bad"), "bad token")
}

func TestSilenceIsBounded(t *testing.T) {
	for name, script := range map[string]func(*fake){
		"at once":          func(*fake) {},
		"in the handshake": func(f *fake) { f.startup(); f.write("S") },
		"in a message":     func(f *fake) { f.startup(); f.write("N"); f.startup(); f.write(authOK, ready[:3]) },
		"in a derivation": func(f *fake) {
			f.startup()
			f.write("N")
			f.startup()
			f.write(authRequest(wire.AuthSASL, "SCRAM-SHA-256\x00\x00"))
			_, nonce, _ := strings.Cut(f.read(), ",r=")
			f.write(authRequest(wire.AuthSASLContinue, "r="+nonce+"x,s=c2FsdA==,i=2147483647"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := newFake(t, script) + "&sslmode=prefer&scram_max_iterations=0"
			keys := []string{"connect_timeout", "io_timeout"}
			if name == "in a derivation" {
				keys = keys[:1] // it waits for no bytes
			}
			for _, key := range keys {
				if err := refused(t, newDialer(t, url+"&"+key+"=30ms"), key); !errors.Is(err, ErrTimeout) {
					t.Errorf("%v is not ErrTimeout", err)
				}
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(30*time.Millisecond, cancel).Stop()
			_, err := newDialer(t, url+"&connect_timeout=0&io_timeout=0").Connect(ctx, nil)
			if !errors.Is(err, context.Canceled) || errors.Is(err, ErrTimeout) {
				t.Errorf("cancelled: %v", err)
			}
		})
	}
}
