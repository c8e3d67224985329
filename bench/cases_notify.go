package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"

	"github.com/pglean/pglean"
)

// notifyCases send a burst of notifications with one statement and receive it.
// The sender is the same for all, and its cost is in every figure.
func notifyCases() []benchCase {
	burst := func(size int64) []contender {
		return []contender{
			delivering("pglean", leanListener, size),
			delivering("pgx", pgxListener, size),
			delivering("lib/pq", pqListener, size),
		}
	}
	return []benchCase{
		{name: "notify/one-at-a-time", contenders: burst(1)},
		{name: "notify/burst-of-100", contenders: burst(100)},
		{name: "notify/burst-of-10000", contenders: burst(10_000)},
	}
}

// A receiver waits for the next notification's payload.
type receiver func(context.Context) (string, error)

func delivering(name string, listen func(s *site, channel string) (receiver, error), size int64) contender {
	channel := fmt.Sprintf("%-8s", name) // each its own, and equally long
	open := func(s *site) (func(*caller) error, error) {
		sender, err := pgxConn(s)
		if err != nil {
			return nil, err
		}
		receive, err := listen(s, channel)
		return func(c *caller) error {
			const send = "select count(pg_notify($1, 'order ' || i)) from generate_series(1, $2::int8) i"
			_, err := sender.Exec(c.ctx, send, channel, size)
			for n := int64(1); n <= size && err == nil; n++ {
				var payload string
				if payload, err = receive(c.ctx); err == nil && !spells(payload, "order ", n, "") {
					return wrong(payload, n)
				}
			}
			return err
		}, err
	}
	return using(name, open, func(c *caller, op func(*caller) error) error { return op(c) })
}

func leanListener(s *site, channel string) (receiver, error) {
	l, err := pglean.Listen(s.ctx, s.url, channel)
	if err != nil {
		return nil, err
	}
	s.onClose(func() { _ = l.Close() })
	return func(ctx context.Context) (string, error) {
		event, err := l.Next(ctx)
		return event.Payload, err
	}, nil
}

func pgxListener(s *site, channel string) (receiver, error) {
	conn, err := pgxConn(s)
	if err != nil {
		return nil, err
	}
	_, err = conn.Exec(s.ctx, "listen "+pq.QuoteIdentifier(channel))
	return func(ctx context.Context) (string, error) {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return "", err
		}
		return notification.Payload, nil
	}, err
}

func pqListener(s *site, channel string) (receiver, error) {
	l := pq.NewListener(s.url, time.Second, time.Minute, nil)
	s.onClose(func() { _ = l.Close() })
	return func(ctx context.Context) (string, error) {
		select {
		case notification := <-l.Notify:
			if notification == nil {
				return "", errors.New("the listener lost its connection")
			}
			return notification.Extra, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}, l.Listen(channel)
}
