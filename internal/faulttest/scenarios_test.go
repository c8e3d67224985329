package faulttest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/pool"
	"github.com/pglean/pglean/wire"
)

// A scenario is one kind of call.
type scenario struct {
	name string
	call func(*run) error
	rows int // that it adds to the ledger
	// pointOfNoReturn returns bytes that the client must have sent before it may
	// say ErrOutcomeUnknown. With nil it never may.
	pointOfNoReturn func(*run) []byte
	survivesCut     bool
	settings        string // for the connection string
	// stride samples the offsets to the server, of a call that sends too many.
	stride int
}

var scenarios = []scenario{
	{name: "sign-in", call: (*run).signIn},
	{name: "first use of a statement", call: (*run).firstUse, rows: 1, pointOfNoReturn: (*run).boundID},
	{name: "statement behind a reset", call: (*run).behindReset, rows: 1, pointOfNoReturn: (*run).boundID},
	{name: "shared group", call: (*run).group, survivesCut: true},
	{name: "transaction", call: (*run).transaction, rows: 2, pointOfNoReturn: sending(wire.AppendQuery(nil, "COMMIT"))},
	{name: "batch", call: (*run).batch, rows: 2, pointOfNoReturn: (*run).boundID},
	{name: "COPY in", call: (*run).copyIn, rows: 2, pointOfNoReturn: sending(wire.AppendCopyDone(nil))},
	{name: "COPY out", call: (*run).copyOut, rows: 1, pointOfNoReturn: sending(append(wire.AppendFlush(nil), wire.AppendSync(nil)...))},
	{name: "statement over TLS", call: (*run).cached, rows: 1, pointOfNoReturn: sending(nil), settings: "&sslmode=require"},
	{name: "large argument", call: (*run).largeArgument, rows: 1, pointOfNoReturn: (*run).boundID, stride: 9973},
	{name: "large COPY", call: (*run).largeCopy, rows: 1, pointOfNoReturn: sending(wire.AppendCopyDone(nil)), stride: 9973},
}

func sending(b []byte) func(*run) []byte { return func(*run) []byte { return b } }

func (r *run) boundID() []byte { return binary.BigEndian.AppendUint64(nil, uint64(r.id)) }

const (
	insertSQL = "insert into ledger values ($1) returning id"
	readSQL   = "select $1::int8"
)

var errWrong = errors.New("wrong result")

func want[T comparable](want T) func(T, error) error {
	return func(got T, err error) error {
		if err == nil && got != want {
			return fmt.Errorf("%w: got %v, want %v", errWrong, got, want)
		}
		return err
	}
}

// echo runs a statement that returns its argument.
func (r *run) echo(q pglean.Querier, sql string) error {
	return want(r.id)(pglean.One[int64](r.ctx, q, sql, r.id))
}

// afterReset arms the fault on a connection whose reset is behind it.
func (r *run) afterReset(fn func(*pglean.Conn) error) error {
	return r.db.Use(r.ctx, func(c *pglean.Conn) error {
		if err := c.Ping(r.ctx); err != nil {
			return err
		}
		r.arm()
		return fn(c)
	})
}

func (r *run) signIn() error {
	r.arm()
	c, err := pglean.ConnectConfig(r.ctx, r.config)
	if err != nil {
		return err
	}
	r.disarm()
	return errors.Join(c.Ping(r.t.Context()), c.Close())
}

func (r *run) firstUse() error {
	return r.afterReset(func(c *pglean.Conn) error { return r.echo(c, fmt.Sprint(insertSQL, " --", r.id)) })
}

func (r *run) cached() error {
	return r.afterReset(func(c *pglean.Conn) error { return r.echo(c, insertSQL) })
}

// padding is large enough to be written in pieces, by a goroutine.
var padding = strings.Repeat(" ", 300_000)

func (r *run) largeArgument() error {
	return r.afterReset(func(c *pglean.Conn) error {
		return want(r.id)(pglean.One[int64](r.ctx, c, "insert into ledger select $1 where $2 <> '' returning id", r.id, padding))
	})
}

func (r *run) largeCopy() error {
	return r.afterReset(func(c *pglean.Conn) error {
		return want(int64(1))(pglean.CopyIn(r.ctx, c, strings.NewReader(fmt.Sprintln(padding, r.id)), "copy ledger from stdin"))
	})
}

func (r *run) behindReset() error {
	if _, err := r.db.Exec(r.ctx, "set search_path = nowhere"); err != nil {
		return err
	}
	r.arm()
	return r.echo(r.db, insertSQL)
}

func (r *run) transaction() error {
	return r.afterReset(func(c *pglean.Conn) error {
		return c.Tx(r.ctx, func(tx *pglean.Tx) error {
			if err := r.echo(tx, insertSQL); err != nil {
				return err
			}
			return tx.Tx(r.ctx, func(tx *pglean.Tx) error { return r.echo(tx, insertSQL) })
		})
	})
}

func (r *run) batch() error {
	return r.afterReset(func(c *pglean.Conn) error {
		var b pglean.Batch
		var id int64
		b.Exec(insertSQL, r.id)
		pglean.QueueOne(&b, &id, insertSQL, r.id)
		err := b.Run(r.ctx, c)
		return want(r.id)(id, err)
	})
}

func (r *run) copyIn() error {
	return r.afterReset(func(c *pglean.Conn) error {
		return want(int64(2))(pglean.CopyFrom(r.ctx, c, "ledger", slices.Values([]int64{r.id, r.id}), "id"))
	})
}

func (r *run) copyOut() error {
	return r.afterReset(func(c *pglean.Conn) error {
		var out bytes.Buffer
		_, err := pglean.CopyOut(r.ctx, c, &out, fmt.Sprintf("copy (insert into ledger values (%d) returning id) to stdout", r.id))
		return want(fmt.Sprintln(r.id))(out.String(), err)
	})
}

// group sends two reads together. Only the first is cancelled, and the second
// must not notice any fault.
func (r *run) group() error {
	// A pool that has seen stalls, or slow reads, stops sharing for a while.
	if r.db.Stats().Stalls > 0 {
		fresh, err := pglean.OpenConfig(r.ctx, r.config)
		if err != nil {
			return err
		}
		_ = r.db.Close()
		r.db = fresh
	}
	for runs := 0; runs < 2 || !pool.Shares(r.db, readSQL); runs++ {
		if err := r.echo(r.db, readSQL); err != nil {
			return err
		}
	}
	// Outside a group, a read on a silent link waits for io_timeout.
	unhurried, cancel := context.WithTimeout(r.t.Context(), patience/2)
	defer cancel()
	var leaver, bystander func() error
	groups := r.db.Stats().Groups
	err := r.db.Use(r.ctx, func(*pglean.Conn) error {
		leaver = check.Go(func() error { return r.echo(r.db, readSQL) })
		r.awaitWaiting(1)
		bystander = check.Go(func() error { return want(-r.id)(pglean.One[int64](unhurried, r.db, readSQL, -r.id)) })
		r.awaitWaiting(2)
		r.arm()
		return nil
	})
	if err != nil {
		return err
	}
	err = leaver()
	r.resume()
	noticed := bystander()
	r.spoiled = r.db.Stats().Groups == groups
	if noticed != nil && (!r.spoiled || r.fault.mode != silence) {
		return fmt.Errorf("%w: a bystander got %w", errWrong, noticed)
	}
	return err
}

func (r *run) awaitWaiting(n int) {
	for r.db.Stats().Waiting < n && r.ctx.Err() == nil {
		runtime.Gosched()
	}
}

const quickRole = "quick"

// quickSignIn returns url for a role whose SCRAM secret takes one iteration, as
// thousands of sign-ins follow.
func quickSignIn(t *testing.T, admin *pglean.Conn, url string) string {
	salt := []byte("sixteen bytes ok")
	salted, err := pbkdf2.Key(sha256.New, pgtest.Password, salt, 1, sha256.Size)
	check.OK(t, err)
	key := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	stored, encode := sha256.Sum256(key("Client Key")), base64.StdEncoding.EncodeToString
	check.Exec(t, admin, fmt.Sprintf("create role %s login superuser password 'SCRAM-SHA-256$1:%s$%s:%s'",
		quickRole, encode(salt), encode(stored[:]), encode(key("Server Key"))))
	t.Cleanup(func() { check.OK(t, check.Err(pgtest.Shared(t).Psql("drop role "+quickRole))) })
	return strings.Replace(url, pgtest.User+":"+pgtest.Password, quickRole+":"+pgtest.Password, 1)
}
