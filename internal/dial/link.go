package dial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/wire"
)

// A Link is a signed-in connection.
type Link struct {
	Conn   net.Conn     // a *tls.Conn when encrypted
	Reader *wire.Reader // reads from Conn, and may hold bytes already
	Host   string
	Port   uint16
	PID    uint32
	Params map[string]string // the settings that the server reported
	// Deferred are the start-up settings that a pooler refused. They are not in
	// force until the caller applies them.
	Deferred []conninfo.Setting

	dialer    *Dialer
	target    target
	encrypted bool
	cancelKey []byte
	peeker    peeker
}

// Cancel asks the server to stop the link's running statement. The request goes
// to the same address, with TLS if the link has it. Cancel returns nil only once
// the server has closed that socket, after which the request cannot strike a
// later statement. It is safe to call from any goroutine.
func (l *Link) Cancel(ctx context.Context) error {
	if l.cancelKey == nil {
		return errors.New("cancel request: the server gave no key for one")
	}
	use := noTLS
	if l.encrypted {
		use = tlsOnly
	}
	s := socket{dialer: l.dialer, target: l.target}
	err := l.dialer.bound(ctx, func(ctx context.Context) error {
		return s.use(ctx, use, func() error {
			if err := s.send(wire.AppendCancelRequest(nil, l.PID, l.cancelKey)); err != nil {
				return err
			}
			_, err := io.ReadFull(s.conn, make([]byte, 1))
			switch err {
			case nil:
				return fmt.Errorf("%w: it answered", wire.ErrProtocol)
			case io.EOF, io.ErrUnexpectedEOF:
				return nil
			}
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("cancel request to %v: %w", l.target, err)
	}
	_ = s.raw.Close()
	return nil
}

// Pending reports, without blocking, whether bytes or the end of the stream wait
// on the socket. It does not look in Reader, and is false where the socket cannot
// be asked. Calls must not overlap.
func (l *Link) Pending() bool { return l.peeker.pending() }

// hangUp ends a session that will not be used, if there is one.
func (l *Link) hangUp() {
	if l == nil {
		return
	}
	// Saying goodbye only keeps the server's log quiet, so failure is no matter.
	_ = l.Conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = l.Conn.Write(wire.AppendTerminate(nil))
	_ = l.Conn.Close()
}
