package notify

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/pglean/pglean/internal/ident"
)

// probeTimeout bounds sending a probe, and then waiting for it.
const probeTimeout = 2 * time.Second

var errTransactionPooler = errors.New("pglean: notifications do not pass through this pooler, which must be in transaction mode; connect the listener to the server itself or in session mode")

// checkPooler refuses a pooler in transaction mode, where LISTEN succeeds and
// nothing ever arrives. A pooler gives itself away by inventing a process id; its
// mode shows only in whether another client's notification gets through.
func (l *Listener) checkPooler(ctx context.Context, s *session) error {
	pid, err := s.query(ctx, "SELECT pg_catalog.pg_backend_pid()", l.config.IOTimeout)
	if err != nil || pid.value == strconv.FormatUint(uint64(s.link.PID), 10) {
		return err
	}
	probe := ident.Quote("pglean_probe_" + rand.Text())
	if err := s.exec(ctx, "LISTEN "+probe); err != nil {
		return err
	}
	// A pooler with no second connection to spare cannot be judged.
	var verdict error
	if l.sendProbe(ctx, probe) == nil {
		wait, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if _, err := l.queue.next(wait); err != nil {
			verdict = errTransactionPooler
		}
	}
	if err := s.exec(ctx, "UNLISTEN "+probe); err != nil {
		return err
	}
	l.queue.discard() // a probe that came late
	return verdict
}

func (l *Listener) sendProbe(ctx context.Context, channel string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	link, err := l.dialer.Connect(ctx, l.config.OnNotice)
	if err != nil {
		return err
	}
	sender := startSession(link, l.config, newQueue(), func() {})
	defer sender.close()
	return sender.exec(ctx, "NOTIFY "+channel)
}
