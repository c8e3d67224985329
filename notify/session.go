package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/internal/dial"
	"github.com/pglean/pglean/wire"
)

const (
	// maxMessage is far above a notification, whose payload is under 8,000 bytes.
	maxMessage = 1 << 20
	// goodbyeTimeout bounds the write of Terminate.
	goodbyeTimeout = 100 * time.Millisecond
)

// A session is one connection and the goroutine that reads it. One other
// goroutine at a time calls its methods.
type session struct {
	link   *dial.Link
	config *conn.Config
	queue  *queue
	// announce runs before notifications are queued.
	announce func()

	born    time.Time
	heard   atomic.Int64 // when a notification or an answer last came, after born
	asked   atomic.Bool  // a ReadyForQuery is due
	answers chan answer
	broken  chan struct{} // closed when the reader has stopped
	cause   error         // why it stopped

	batch []Event // the reader's: notifications decoded since the last read
}

// An answer is what came before a ReadyForQuery.
type answer struct {
	value string // of a query with one row and one column
	err   *wire.Error
}

func startSession(link *dial.Link, config *conn.Config, q *queue, announce func()) *session {
	s := &session{
		link: link, config: config, queue: q, announce: announce,
		born: time.Now(), answers: make(chan answer, 1), broken: make(chan struct{}),
	}
	link.Reader.Source, link.Reader.Limit = s, maxMessage
	go func() {
		s.cause = s.receive()
		s.flush()
		close(s.broken)
	}()
	return s
}

// Read feeds the link's Reader. It queues notifications only when about to read,
// so that a burst costs one lock and one wake-up, and none is left waiting.
func (s *session) Read(p []byte) (int, error) {
	s.flush()
	return s.link.Conn.Read(p)
}

func (s *session) flush() {
	if len(s.batch) == 0 {
		return
	}
	s.announce()
	if s.queue.push(s.batch) {
		s.config.Log().Warn("pglean: the listener's consumer is too far behind; dropping notifications", "host", s.link.Host)
	}
	clear(s.batch)
	s.batch = s.batch[:0]
	s.heard.Store(int64(time.Since(s.born)))
}

// receive reads messages until the connection fails.
func (s *session) receive() error {
	var pending answer
	var lastChannel string // reused, which spares most notifications an allocation
	for {
		kind, body, err := s.link.Reader.Next()
		if err != nil {
			return err
		}
		if kind != wire.NotificationResponse {
			if err := s.handle(kind, body, &pending); err != nil {
				return err
			}
			continue
		}
		pid, channel, payload, err := wire.DecodeNotification(body)
		if err != nil {
			return err
		}
		if lastChannel != string(channel) {
			lastChannel = string(channel)
		}
		s.batch = append(s.batch, Event{Channel: lastChannel, Payload: string(payload), PID: pid})
	}
}

// handle takes any message but a notification.
func (s *session) handle(kind byte, body []byte, pending *answer) error {
	switch kind {
	case wire.ErrorResponse, wire.NoticeResponse:
		e, err := wire.DecodeError(body)
		switch {
		case err != nil:
			return err
		case kind == wire.NoticeResponse:
			if s.config.OnNotice != nil {
				s.config.OnNotice(e)
			}
		case e.Fatal() || !s.asked.Load():
			return e
		default:
			pending.err = e
		}
	case wire.DataRow:
		values, err := wire.DecodeDataRow(nil, body)
		if len(values) == 1 {
			pending.value = string(values[0])
		}
		return err
	case wire.ReadyForQuery:
		if !s.asked.Swap(false) {
			return wire.OutOfTurn(kind)
		}
		s.flush()
		s.link.Reader.Shrink()
		s.heard.Store(int64(time.Since(s.born)))
		s.answers <- *pending
		*pending = answer{}
	case wire.CommandComplete, wire.RowDescription, wire.ParameterStatus:
	default:
		return wire.OutOfTurn(kind)
	}
	return nil
}

// silence returns how long the server has said nothing of use. A pause of our
// own making is not its silence.
func (s *session) silence() time.Duration {
	if s.queue.isPaused() {
		s.heard.Store(int64(time.Since(s.born)))
	}
	return time.Since(s.born) - time.Duration(s.heard.Load())
}

// query runs sql. After an error, unlike an answer that holds one, the session
// can only be closed.
func (s *session) query(ctx context.Context, sql string, timeout time.Duration) (answer, error) {
	s.queue.hurry(true)
	defer s.queue.hurry(false)
	return s.roundTrip(ctx, wire.AppendQuery(nil, sql), timeout)
}

// exec is query for a caller that gives up on any error.
func (s *session) exec(ctx context.Context, sql string) error {
	a, err := s.query(ctx, sql, s.config.IOTimeout)
	if a.err != nil {
		return a.err
	}
	return err
}

// roundTrip sends a message and waits for its answer, through at most timeout of
// silence. Zero is no limit.
func (s *session) roundTrip(ctx context.Context, message []byte, timeout time.Duration) (answer, error) {
	s.asked.Store(true)
	if err := s.write(ctx, message, timeout); err != nil {
		return answer{}, err
	}
	for wait := timeout; ; {
		select {
		case a := <-s.answers:
			return a, nil
		case <-s.broken:
			return answer{}, s.cause
		case <-ctx.Done():
			return answer{}, ctxerr.Of(ctx)
		case <-after(wait, timeout > 0):
			if wait = timeout - s.silence(); wait <= 0 {
				return answer{}, timeoutError(timeout)
			}
		}
	}
}

func (s *session) write(ctx context.Context, message []byte, timeout time.Duration) error {
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	_ = s.link.Conn.SetWriteDeadline(deadline)
	defer context.AfterFunc(ctx, s.hangUp)()
	_, err := s.link.Conn.Write(message)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctxerr.Of(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return timeoutError(timeout)
	}
	return err
}

func timeoutError(timeout time.Duration) error {
	return fmt.Errorf("%w: the server did not answer the listener within %v", conn.ErrTimeout, timeout)
}

// after is time.After, or a channel that never delivers.
func after(d time.Duration, enabled bool) <-chan time.Time {
	if !enabled {
		return nil
	}
	return time.After(d)
}

// close returns once the reader has queued all that it read.
func (s *session) close() {
	_ = s.write(context.Background(), wire.AppendTerminate(nil), goodbyeTimeout)
	s.hangUp()
	<-s.broken
}

// hangUp closes the socket beneath TLS, whose own Close can wait to write.
func (s *session) hangUp() {
	socket := s.link.Conn
	if encrypted, ok := socket.(*tls.Conn); ok {
		socket = encrypted.NetConn()
	}
	_ = socket.Close()
}
