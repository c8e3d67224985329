package notify

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/internal/dial"
	"github.com/pglean/pglean/internal/ident"
)

// An Event is a notification, or word that some may have been missed.
type Event struct {
	Channel string
	Payload string
	// PID is the server process that sent the notification.
	PID uint32

	// Reconnected marks a gap: notifications before this point may be missing,
	// and every channel is being listened to again. Catch up from your tables.
	// Such an event has no Channel.
	Reconnected bool
	// Dropped counts the notifications in a gap that were discarded because the
	// consumer fell too far behind. Reconnected is set then too, so that one
	// check covers every gap.
	Dropped int
}

// A Listener receives notifications. All its methods are safe to call from any
// goroutine at any time. It must be closed.
type Listener struct {
	config   *conn.Config
	dialer   *dial.Dialer
	queue    *queue
	requests chan request

	life    context.Context // ends at Close
	end     context.CancelFunc
	stopped chan struct{}

	// owned by the goroutine in run
	channels map[string]struct{}
	waiting  []request // Listen calls that wait for the next attempt to connect
}

// A request is a call of Listen or Unlisten.
type request struct {
	channel string
	listen  bool
	done    chan error // has room for the answer, since the caller may have left
}

var errClosed = fmt.Errorf("%w: the listener was used after Close", conn.ErrClosed)

// Listen connects and listens to channels, which may be none. ctx bounds only
// this call. If the first connection fails there is no second attempt.
func Listen(ctx context.Context, config *conn.Config, channels ...string) (*Listener, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	l := &Listener{
		config:   config.Clone(),
		queue:    newQueue(),
		requests: make(chan request),
		stopped:  make(chan struct{}),
		channels: make(map[string]struct{}),
	}
	for _, channel := range channels {
		if err := checkChannel(channel); err != nil {
			return nil, err
		}
		l.channels[channel] = struct{}{}
	}
	if len(config.Hosts) > 1 && config.TargetSessionAttrs == "any" {
		l.config.TargetSessionAttrs = "primary" // a standby refuses LISTEN
	}
	l.dialer = dial.New(&l.config.Config)
	s, err := l.connectFirst(ctx)
	if err != nil {
		return nil, err
	}
	l.life, l.end = context.WithCancel(context.WithoutCancel(ctx))
	go l.run(s)
	return l, nil
}

// Next returns the next event, waiting for one if need be. It fails only when
// ctx has ended, which loses nothing, or with ErrClosed after Close. Concurrent
// callers each get different events.
func (l *Listener) Next(ctx context.Context) (Event, error) { return l.queue.next(ctx) }

// Events yields what Next returns, up to and including its first error.
func (l *Listener) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for {
			if event, err := l.Next(ctx); !yield(event, err) || err != nil {
				return
			}
		}
	}
}

// Listen adds a channel, whose name is taken literally. After it returns nil,
// each later notification there is delivered or covered by a Reconnected event:
// while the server is out of reach, it succeeds after one attempt to connect.
// If ctx ends first, the channel may still be added.
func (l *Listener) Listen(ctx context.Context, channel string) error {
	return l.ask(ctx, request{channel: channel, listen: true})
}

// Unlisten removes a channel. Notifications that have already arrived are still
// delivered. If ctx ends first, the channel may still be removed.
func (l *Listener) Unlisten(ctx context.Context, channel string) error {
	return l.ask(ctx, request{channel: channel})
}

func (l *Listener) ask(ctx context.Context, r request) error {
	if err := checkChannel(r.channel); err != nil {
		return err
	}
	r.done = make(chan error, 1)
	for requests := l.requests; ; {
		switch {
		case l.life.Err() != nil:
			return errClosed
		case ctx.Err() != nil:
			return ctxerr.Of(ctx)
		}
		select {
		case requests <- r:
			requests = nil
		case err := <-r.done:
			return err
		case <-l.life.Done():
		case <-ctx.Done():
		}
	}
}

// Close ends the connection for good and discards undelivered events. Calls in
// progress and later ones give ErrClosed. It may be called again, and always
// returns nil.
func (l *Listener) Close() error {
	l.end()
	l.queue.close()
	<-l.stopped
	return nil
}

// String describes the listener without its secrets. Given only a pointer to the
// config, fmt's %s would print them.
func (l *Listener) String() string { return "listener on " + l.config.String() }

// maxChannel is the longest name that LISTEN does not silently cut short.
const maxChannel = 63

func checkChannel(name string) error {
	switch {
	case name == "":
		return errors.New("pglean: a channel's name cannot be empty")
	case len(name) > maxChannel:
		return fmt.Errorf("pglean: channel %.70q has %d bytes, above the server's limit of %d", name, len(name), maxChannel)
	case strings.ContainsRune(name, 0) || !utf8.ValidString(name):
		return fmt.Errorf("pglean: channel %q must be UTF-8 with no NUL byte", name)
	}
	return nil
}

func (r request) sql() string {
	if r.listen {
		return "LISTEN " + ident.Quote(r.channel) + ";"
	}
	return "UNLISTEN " + ident.Quote(r.channel) + ";"
}
