package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pglean/pglean/internal/pgtest"
)

// trustedRole signs in to our own server with no password.
const trustedRole = "trusted"

// A lab is a server with the benchmark's data, and the proxies in front of it.
type lab struct {
	options
	server  *pgtest.Server // nil with DATABASE_URL
	url     url.URL
	admin   *pgx.Conn // sets up and audits, outside the timed part
	proxies map[time.Duration]*delayProxy
	undo    []func() error
}

func openLab(ctx context.Context, o options) (_ *lab, err error) {
	l := &lab{options: o, proxies: map[time.Duration]*delayProxy{}}
	defer func() {
		if err != nil {
			err = errors.Join(err, l.close())
		}
	}()
	serverURL, schema := os.Getenv("DATABASE_URL"), commonSchema
	if serverURL == "" {
		l.server, err = pgtest.Start(ctx, pgtest.Options{
			TLS:      true,
			HBA:      []string{"host all " + trustedRole + " all trust"},
			Settings: map[string]string{"max_connections": "300", "autovacuum": "off", "max_wal_size": "8GB"},
		})
		if err != nil {
			return nil, err
		}
		l.undo = append(l.undo, l.server.Stop)
		serverURL, schema = l.server.URL(), schema+"create role "+trustedRole+" login"
	}
	if err := l.createDatabase(ctx, serverURL); err != nil {
		return nil, err
	}
	if l.admin, err = pgx.Connect(ctx, l.url.String()); err != nil {
		return nil, err
	}
	l.undo = append(l.undo, func() error { return l.admin.Close(context.Background()) })
	if _, err = l.admin.Exec(ctx, schema); err == nil {
		_, err = l.admin.Exec(ctx, "vacuum (freeze, analyze) accounts")
	}
	return l, err
}

func (l *lab) createDatabase(ctx context.Context, serverURL string) error {
	u, err := url.Parse(serverURL)
	if err != nil || !strings.HasPrefix(u.Scheme, "postgres") {
		return errors.New("DATABASE_URL must be a postgres:// URL")
	}
	owner, err := pgx.Connect(ctx, serverURL)
	if err != nil {
		return err
	}
	l.undo = append(l.undo, func() error { return owner.Close(context.Background()) })
	name := "pglean_bench_" + strings.ToLower(rand.Text())
	if _, err := owner.Exec(ctx, "create database "+name); err != nil {
		return err
	}
	l.undo = append(l.undo, func() error {
		_, err := owner.Exec(context.Background(), "drop database "+name+" with (force)")
		return err
	})
	query := u.Query()
	query.Del("dbname")
	mode := cmp.Or(query.Get("sslmode"), "disable")
	if l.tls && !strings.HasPrefix(mode, "verify") {
		mode = "require"
	}
	query.Set("sslmode", mode)
	u.Path, u.RawQuery = "/"+name, strings.ReplaceAll(query.Encode(), "+", "%20")
	l.url = *u
	_, err = owner.Exec(ctx, "alter database "+name+" set search_path = scratch, public")
	return err
}

func (l *lab) close() (err error) {
	for i := len(l.undo) - 1; i >= 0; i-- {
		err = errors.Join(err, l.undo[i]())
	}
	return err
}

func (l *lab) cannotRun(c benchCase) bool {
	if c.ownServer && l.server == nil {
		log.Printf("leaving out %s, which cannot use DATABASE_URL", c.name)
		return true
	}
	return false
}

// prepare makes a case's tables and returns where its contenders connect.
func (l *lab) prepare(ctx context.Context, c benchCase) (*site, error) {
	if _, err := l.admin.Exec(ctx, "drop schema if exists scratch cascade; create schema scratch;"+c.schema); err != nil {
		return nil, err
	}
	if c.schema != "" {
		if _, err := l.admin.Exec(ctx, "vacuum (freeze, analyze)"); err != nil {
			return nil, err
		}
	}
	s := &site{ctx: ctx, url: l.url.String(), observer: l.observer}
	if delay := cmp.Or(c.roundTrip, l.roundTrip); delay > 0 {
		if l.proxies[delay] == nil {
			proxy, err := startDelayProxy(ctx, l.url, delay)
			if err != nil {
				return nil, fmt.Errorf("starting the delay proxy: %w", err)
			}
			l.proxies[delay], l.undo = proxy, append(l.undo, proxy.stop)
		}
		s.url = l.proxies[delay].url
	}
	return s, nil
}

// runRound runs and audits one round.
func (l *lab) runRound(ctx context.Context, c benchCase, run runner, until limit) (s sample, err error) {
	if c.reset != "" {
		if _, err := l.admin.Exec(ctx, c.reset); err != nil {
			return s, err
		}
	}
	before, err := l.audit(ctx, c)
	if err != nil {
		return s, err
	}
	if s, err = run(ctx, c, until); err != nil {
		return s, err
	}
	after, err := l.audit(ctx, c)
	if err == nil && c.audit != "" && after-before != s.wrote {
		err = fmt.Errorf("the callers wrote %d rows, but the server has %d more", s.wrote, after-before)
	}
	return s, err
}

func (l *lab) audit(ctx context.Context, c benchCase) (total int64, err error) {
	if c.audit != "" {
		err = l.admin.QueryRow(ctx, c.audit).Scan(&total)
	}
	return total, err
}

// start opens a contender and warms its caches with a round that does not count.
func (l *lab) start(s *site, c benchCase, who contender) (runner, error) {
	run, err := who.open(s)
	if err == nil {
		_, err = l.runRound(s.ctx, c, run, limit{time: l.round})
	}
	return run, err
}

// A result holds the medians of a case, in the order of its contenders.
type result struct {
	benchCase
	medians []sample
}

// compare lets the contenders take turns. Who goes first changes each round, so
// that a drifting machine favours none.
func (l *lab) compare(ctx context.Context, c benchCase) (result, error) {
	r := result{benchCase: c}
	s, err := l.prepare(ctx, c)
	if err != nil {
		return r, err
	}
	defer s.close()
	runners, samples := make([]runner, len(c.contenders)), make([][]sample, len(c.contenders))
	for i, who := range c.contenders {
		if runners[i], err = l.start(s, c, who); err != nil {
			return r, fmt.Errorf("%s: %w", who.name, err)
		}
	}
	for round := range l.rounds {
		for turn := range runners {
			i := (round + turn) % len(runners)
			one, err := l.runRound(ctx, c, runners[i], limit{time: l.round})
			if err != nil {
				return r, fmt.Errorf("%s: %w", c.contenders[i].name, err)
			}
			samples[i] = append(samples[i], one)
		}
	}
	for _, rounds := range samples {
		r.medians = append(r.medians, medianSample(rounds))
	}
	return r, nil
}
