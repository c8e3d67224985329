package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/pglean/pglean/wire"
)

// encryption is what one try asks for.
type encryption int

const (
	noTLS encryption = iota
	tlsIfOffered
	tlsOnly
)

var errHandshake = errors.New("TLS handshake failed")

// firstEncryption returns what to try first, and whether the other may follow.
func (d *Dialer) firstEncryption(t target) (use encryption, mayFlip bool) {
	switch mode := d.cfg.SSLMode; {
	case t.network == "unix":
		return noTLS, false
	case d.cfg.TLSConfig != nil:
		return tlsOnly, false
	case mode == "disable":
		return noTLS, false
	case mode != "allow" && mode != "prefer", d.cfg.ChannelBinding == "require", d.cfg.SSLCertMode == "require":
		return tlsOnly, false
	case mode == "allow":
		return noTLS, true
	}
	return tlsIfOffered, true
}

// A socket is a connection being set up, for a session or a cancel request.
type socket struct {
	dialer *Dialer
	target target

	raw         net.Conn
	conn        net.Conn  // raw, or TLS over it
	tls         *tls.Conn // nil without TLS
	sentCert    *bool     // nil without a client certificate
	missingCert error     // why sslcert gave none
}

// use opens the socket and calls f. The end of ctx interrupts either. The socket
// is left open only on success, with no deadline.
func (s *socket) use(ctx context.Context, use encryption, f func() error) error {
	if err := s.dialer.boundIO(ctx, s.dial); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = s.raw.Close() })
	keep := false
	defer func() { // a callback may panic
		if stop(); !keep {
			_ = s.raw.Close()
		}
	}()
	err := s.secure(use)
	if err == nil {
		err = f()
	}
	switch {
	case !stop():
		return ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return timeoutError("io_timeout", s.dialer.cfg.IOTimeout)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the server closed the connection: %w", err)
	case err != nil:
		return err
	}
	_ = s.raw.SetDeadline(time.Time{}) // see arm
	keep = true
	return nil
}

func (s *socket) dial(ctx context.Context) (err error) {
	cfg := s.dialer.cfg
	dial := cfg.DialFunc
	if dial == nil {
		dialer := net.Dialer{KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
			Enable: cfg.KeepAlives, Idle: cfg.KeepAlivesIdle, Interval: cfg.KeepAlivesInterval, Count: cfg.KeepAlivesCount,
		}}
		if cfg.TCPUserTimeout > 0 && s.target.network == "tcp" {
			dialer.Control = userTimeout(cfg.TCPUserTimeout)
		}
		dial = dialer.DialContext
	}
	s.raw, err = dial(ctx, s.target.network, s.target.address)
	s.conn = s.raw
	if op, ok := err.(*net.OpError); ok && cfg.DialFunc == nil {
		op.Addr = nil // the caller names the address
	}
	return err
}

// arm gives the next exchange io_timeout. A tunnel from a DialFunc may have no
// deadlines, and is then bounded by connect_timeout alone.
func (s *socket) arm() {
	if limit := s.dialer.cfg.IOTimeout; limit > 0 {
		_ = s.raw.SetDeadline(time.Now().Add(limit))
	}
}

func (s *socket) send(message []byte) error {
	s.arm()
	_, err := s.conn.Write(message)
	return err
}

// secure checks who is at the other end, before anything is told to it.
func (s *socket) secure(use encryption) error {
	cfg := s.dialer.cfg
	if s.target.network == "unix" && cfg.RequirePeer != "" {
		return checkPeer(s.raw, cfg.RequirePeer)
	}
	if use == noTLS {
		return nil
	}
	direct := cfg.SSLNegotiation == "direct"
	if !direct {
		offered, err := s.requestTLS()
		if err != nil || !offered && use == tlsIfOffered {
			return err
		}
		if !offered {
			return errors.New("the server does not offer TLS")
		}
	}
	config, err := s.tlsConfig()
	if err != nil {
		return err
	}
	client := tls.Client(s.raw, config)
	s.arm()
	err = client.Handshake()
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case direct && err != nil:
		return fmt.Errorf("%w (sslnegotiation=direct needs PostgreSQL 17 or later): %w", errHandshake, err)
	case notTLS:
		return fmt.Errorf("%w: unencrypted bytes came in place of the TLS handshake", wire.ErrProtocol)
	case err != nil:
		return fmt.Errorf("%w: %w", errHandshake, err)
	case direct && client.ConnectionState().NegotiatedProtocol != alpn:
		return errors.New("the server accepted direct TLS without the ALPN protocol " + alpn)
	}
	s.conn, s.tls = client, client
	return nil
}

func (s *socket) requestTLS() (offered bool, err error) {
	if err := s.send(wire.AppendSSLRequest(nil)); err != nil {
		return false, err
	}
	// One byte and no more: whatever was injected behind it must meet the
	// handshake, not be read later as if it had been encrypted.
	var answer [1]byte
	if _, err := io.ReadFull(s.raw, answer[:]); err != nil {
		return false, err
	}
	switch answer[0] {
	case 'S', 'N':
		return answer[0] == 'S', nil
	case wire.ErrorResponse:
		// Anyone on the path could have written its text, so it is not shown.
		return false, errors.New("the server answered the request for TLS with an error; see its log")
	}
	return false, fmt.Errorf("%w: it answered the request for TLS with %q; is it PostgreSQL?", wire.ErrProtocol, answer[0])
}
