package notify

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pglean/pglean/internal/backoff"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/internal/dial"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

const (
	firstRedial = 50 * time.Millisecond
	lastRedial  = 5 * time.Second
	// minPingWait keeps a short listen_keep_alive from condemning a slow link.
	minPingWait = time.Second
)

func (l *Listener) connectFirst(ctx context.Context) (*session, error) {
	link, err := l.dialer.Connect(ctx, l.config.OnNotice)
	if err != nil {
		return nil, err
	}
	s := startSession(link, l.config, l.queue, func() {})
	if err = l.checkPooler(ctx, s); err == nil {
		err = l.listenToAll(ctx, s)
	}
	if err != nil {
		l.queue.close()
		s.close()
		if ctx.Err() != nil {
			err = ctxerr.Of(ctx) // which closed the socket under the read
		}
		return nil, wrap(err)
	}
	return s, nil
}

// wrap gives an error the package's prefix, once.
func wrap(err error) error {
	if strings.HasPrefix(err.Error(), "pglean: ") {
		return err
	}
	return fmt.Errorf("pglean: listening: %w", err)
}

// listenToAll uses one transaction, so any notification proves that every
// channel is active.
func (l *Listener) listenToAll(ctx context.Context, s *session) error {
	if len(l.channels) == 0 {
		return nil
	}
	var sql strings.Builder
	for channel := range l.channels {
		sql.WriteString(request{channel: channel, listen: true}.sql())
	}
	return s.exec(ctx, sql.String())
}

// run keeps a session going until Close.
func (l *Listener) run(s *session) {
	defer close(l.stopped)
	for s != nil {
		err := l.serve(s)
		s.close()
		if l.life.Err() != nil {
			return
		}
		l.config.Log().WarnContext(l.life, "pglean: the listener lost its connection", "host", s.link.Host, "error", err)
		s = l.reconnect()
	}
}

// serve runs requests and pings until the session fails.
func (l *Listener) serve(s *session) error {
	keepAlive := l.config.ListenKeepAlive
	pingWait := l.withinIOTimeout(max(keepAlive, minPingWait))
	// No ping can go out while a command waits, so the command stands in for one.
	commandWait := l.config.IOTimeout
	if keepAlive > 0 {
		commandWait = l.withinIOTimeout(keepAlive + pingWait)
	}
	for {
		select {
		case r := <-l.requests:
			switch a, err := s.query(l.life, r.sql(), commandWait); {
			case err != nil:
				l.postpone(r)
				return err
			case a.err != nil:
				r.done <- wrap(a.err)
			default:
				l.record(r)
				r.done <- nil
			}
		case <-after(keepAlive-s.silence(), keepAlive > 0):
			if s.silence() < keepAlive {
				continue
			}
			if _, err := s.roundTrip(l.life, wire.AppendSync(nil), pingWait); err != nil {
				return err
			}
		case <-s.broken:
			return s.cause
		case <-l.life.Done():
			return nil
		}
	}
}

func (l *Listener) withinIOTimeout(d time.Duration) time.Duration {
	if l.config.IOTimeout > 0 {
		return min(d, l.config.IOTimeout)
	}
	return d
}

func (l *Listener) record(r request) {
	if r.listen {
		l.channels[r.channel] = struct{}{}
	} else {
		delete(l.channels, r.channel)
	}
}

// postpone takes a request while there is no session.
func (l *Listener) postpone(r request) {
	l.record(r)
	if r.listen {
		l.waiting = append(l.waiting, r)
	} else {
		r.done <- nil
	}
}

// reconnect returns a session on every channel, or nil after Close.
func (l *Listener) reconnect() *session {
	lost := time.Now()
	for attempt := 1; ; attempt++ {
		l.rest(backoff.Delay(attempt, firstRedial, lastRedial))
		s, err := l.redial()
		if l.life.Err() != nil {
			if err == nil {
				s.close()
			}
			return nil
		}
		for _, r := range l.waiting {
			r.done <- nil
		}
		l.waiting = nil
		if err == nil {
			l.config.Log().InfoContext(l.life, "pglean: the listener reconnected", "host", s.link.Host, "attempts", attempt, "gap", time.Since(lost))
			return s
		}
		l.config.Log().WarnContext(l.life, "pglean: the listener could not reconnect", "attempt", attempt, "error", err)
	}
}

// rest waits for d, or until a caller of Listen waits for an attempt.
func (l *Listener) rest(d time.Duration) {
	for over := time.After(d); len(l.waiting) == 0; {
		select {
		case r := <-l.requests:
			l.postpone(r)
		case <-over:
			return
		case <-l.life.Done():
			return
		}
	}
}

func (l *Listener) redial() (*session, error) {
	link, err := l.dialTakingRequests()
	if err != nil {
		return nil, err
	}
	// A notification can overtake LISTEN's answer; whichever is first announces the gap.
	announce := sync.OnceFunc(l.queue.announceGap)
	s := startSession(link, l.config, l.queue, announce)
	err = l.listenToAll(l.life, s)
	if sqlstate.Of(err) == sqlstate.UntranslatableCharacter {
		l.forgetRefused(s)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	announce()
	return s, nil
}

func (l *Listener) dialTakingRequests() (link *dial.Link, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		link, err = l.dialer.Connect(l.life, l.config.OnNotice)
	}()
	for {
		select {
		case r := <-l.requests:
			l.postpone(r)
		case <-done:
			return link, err
		}
	}
}

// forgetRefused drops channels, added during an outage, whose names the
// database's encoding cannot hold. They would keep all the others silent.
func (l *Listener) forgetRefused(s *session) {
	for channel := range l.channels {
		a, err := s.query(l.life, request{channel: channel}.sql(), l.config.IOTimeout)
		if err != nil {
			return
		}
		if a.err != nil {
			delete(l.channels, channel)
			l.config.Log().ErrorContext(l.life, "pglean: the listener gave up a channel", "channel", channel, "error", a.err)
		}
	}
}
