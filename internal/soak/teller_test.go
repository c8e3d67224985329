package soak

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

const (
	accounts = 500
	channel  = "bank"

	// The ledger has no unique key, so that a write made twice shows.
	schema = `
		create table accounts(id int primary key, owner text, tier int, balance int8);
		insert into accounts select id, 'owner ' || id, id % 7, 0 from generate_series(0, 499) id;
		create table ledger(write int8 not null, account int, amount int);
		create index on ledger(write);
		create table announced as select 0::int8 n;
		create role guest;
		create function transfer(w int8, low int, high int, amount int) returns void language sql as $$
			update accounts set balance = balance - amount where id = low;
			update accounts set balance = balance + amount where id = high;
			insert into ledger values (w, low, -amount), (w, high, amount) $$`

	moveSQL   = "update accounts set balance = balance + $2 where id = $1"
	recordSQL = "insert into ledger values ($1, $2, $3)"
)

type bank struct {
	t          *testing.T
	db         *pglean.Pool
	violations atomic.Int64
}

func (b *bank) violation(format string, args ...any) {
	const shown = 10
	if b.violations.Add(1) <= shown {
		b.t.Errorf(format, args...)
	}
}

// A teller is one goroutine's calls, and its record of what it was told.
type teller struct {
	*bank
	q      querier // of the current job
	number int64
	random *rand.Rand
	writes []write // indexed by the low half of a write's ID
	calls  []tally // indexed as jobs is
}

type querier interface {
	pglean.Querier
	Tx(context.Context, func(*pglean.Tx) error) error
}

type tally struct{ succeeded, failed int }

type job struct {
	name   string
	weight int
	run    func(*teller, context.Context) error
}

const totalWeight = 100

var jobs = [...]job{
	{"point read", 58, (*teller).readAccount},
	{"streamed read", 2, (*teller).readBalances},
	{"one-shot transfer", 8, (*teller).transferAlone},
	{"transaction", 8, (*teller).transferInTx},
	{"batch", 6, (*teller).transferInBatch},
	{"COPY", 3, (*teller).copyEntries},
	{"notification", 5, (*teller).announce},
	{"session state", 5, (*teller).litter},
	{"cancel, then go on", 5, (*teller).cancelAndGoOn},
}

func (t *teller) work() {
	i := 0
	for n := t.random.IntN(totalWeight); n >= jobs[i].weight; i++ {
		n -= jobs[i].weight
	}
	ctx, cancel := t.t.Context(), func() {}
	defer func() { cancel() }()
	var err error
	switch t.q = t.db; t.random.IntN(16) {
	case 0:
		ctx, cancel = t.deadline(ctx, 300*time.Millisecond)
		err = jobs[i].run(t, ctx)
	case 1: // those deadlines mostly end in the queue, and these on the wire
		err = t.db.Use(ctx, func(c *pglean.Conn) error {
			t.q = c
			ctx, cancel = t.deadline(ctx, 20*time.Millisecond)
			return jobs[i].run(t, ctx)
		})
	default:
		err = jobs[i].run(t, ctx)
	}
	if err == nil {
		t.calls[i].succeeded++
		return
	}
	if t.calls[i].failed++; !explained(ctx, err) {
		t.violation("%s: no fault explains the error: %v", jobs[i].name, err)
	}
}

// deadline is spread over three orders of magnitude, to strike at every stage of a call.
func (t *teller) deadline(ctx context.Context, longest time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Duration(float64(longest)*math.Pow(1000, -t.random.Float64())))
}

// explained reports whether the saboteur or ctx can have caused err. SQLSTATE
// 57014 is never explained: a caller's own cancel shows as its context's error.
func explained(ctx context.Context, err error) bool {
	switch sqlstate.Of(err) {
	case "57P01", "57P03", "40P01": // killed, restarting, deadlocked with a schema change
		return true
	case "":
		return ctx.Err() != nil && errors.Is(err, ctx.Err()) ||
			errors.Is(err, pglean.ErrTimeout) || errors.Is(err, pglean.ErrBusy) ||
			errors.Is(err, pglean.ErrClosed) && strings.Contains(err.Error(), "earlier failure") ||
			strings.Contains(err.Error(), "connection was lost") && !errors.Is(err, wire.ErrProtocol)
	}
	return false
}

// newWrite returns the ID of a write that will add so many rows to the ledger.
func (t *teller) newWrite(rows int) int64 {
	t.writes = append(t.writes, write{rows: uint16(rows)})
	return t.number<<32 | int64(len(t.writes)-1)
}

// conclude records what the caller was told, and reads an acknowledged write back.
func (t *teller) conclude(id int64, err error) error {
	w := &t.writes[uint32(id)]
	switch {
	case err == nil:
		w.told = acknowledged
		if n, err := pglean.One[uint16](t.t.Context(), t.q, "select count(*) from ledger where write = $1", id); err == nil && n != w.rows {
			t.violation("write %x was acknowledged with %d rows, and its caller then read %d", id, w.rows, n)
		} else if err != nil && !explained(t.t.Context(), err) {
			t.violation("reading a write back: no fault explains the error: %v", err)
		}
	case errors.Is(err, pglean.ErrOutcomeUnknown):
		w.told = unknown
	}
	return err
}

// pickTransfer orders the accounts, so that transfers cannot deadlock.
func (t *teller) pickTransfer() (id int64, low, high, amount int) {
	low = t.random.IntN(accounts - 1)
	return t.newWrite(2), low, low + 1 + t.random.IntN(accounts-1-low), t.random.IntN(201) - 100
}

func (t *teller) readAccount(ctx context.Context) error {
	type account struct {
		Owner       string
		Tier, Token int64
		Setting     string
	}
	id, token := t.random.Int64N(accounts), t.random.Int64()
	got, err := pglean.One[account](ctx, t.q, `select owner, tier, $2::int8 token,
		coalesce(current_setting('bank.teller', true), '') setting from accounts where id = $1`, id, token)
	if want := (account{Owner: fmt.Sprint("owner ", id), Tier: id % 7, Token: token}); err == nil && got != want {
		t.violation("a read got another's row or setting: %+v, want %+v", got, want)
	}
	return err
}

func (t *teller) readBalances(ctx context.Context) error {
	var rows, total int64
	err := pglean.Each(ctx, t.q, func(balance int64) error {
		rows, total = rows+1, total+balance
		return nil
	}, "select balance from accounts")
	if err == nil && (rows != accounts || total != 0) {
		t.violation("%d balances add up to %d, want %d and 0", rows, total, accounts)
	}
	return err
}

// transferAlone hides a write in a SELECT, which must never pass for a pure read.
func (t *teller) transferAlone(ctx context.Context) error {
	id, low, high, amount := t.pickTransfer()
	_, err := t.q.Exec(ctx, "select transfer($1, $2, $3, $4)", id, low, high, amount)
	return t.conclude(id, err)
}

var errChangedMind = errors.New("the teller changed its mind")

func (t *teller) transferInTx(ctx context.Context) error {
	id, low, high, amount := t.pickTransfer()
	memo, giveUp := t.newWrite(1), t.random.IntN(10) == 0
	var memoErr error
	err := t.q.Tx(ctx, func(tx *pglean.Tx) error {
		for _, move := range [][2]int{{low, -amount}, {high, amount}} {
			if _, err := tx.Exec(ctx, moveSQL, move[0], move[1]); err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, recordSQL, id, move[0], move[1]); err != nil {
				return err
			}
		}
		// The transaction goes on whether or not this savepoint is cancelled.
		brief, cancel := t.deadline(ctx, 100*time.Millisecond)
		defer cancel()
		memoErr = tx.Tx(brief, func(tx *pglean.Tx) error {
			_, err := tx.Exec(brief, recordSQL, memo, low, 0)
			return err
		})
		if giveUp {
			return errChangedMind
		}
		return nil
	})
	if memoErr == nil {
		_ = t.conclude(memo, err)
	}
	// A cancel that strikes SAVEPOINT itself fails the outer transaction.
	if err = t.conclude(id, err); err == errChangedMind || errors.Is(memoErr, context.DeadlineExceeded) && errors.Is(err, pglean.ErrRolledBack) {
		return nil
	}
	return err
}

func (t *teller) transferInBatch(ctx context.Context) error {
	id, low, high, amount := t.pickTransfer()
	var b pglean.Batch
	var echo int64
	b.Exec(moveSQL, low, -amount)
	b.Exec(moveSQL, high, amount)
	b.Exec(recordSQL, id, low, -amount)
	pglean.QueueOne(&b, &echo, recordSQL+" returning write", id, high, amount)
	err := b.Run(ctx, t.q)
	if err == nil && echo != id {
		t.violation("batch %x got the row of %x", id, echo)
	}
	return t.conclude(id, err)
}

func (t *teller) copyEntries(ctx context.Context) error {
	type entry struct {
		Write           int64
		Account, Amount int32
	}
	rows := 1 + t.random.IntN(20)
	if t.random.IntN(50) == 0 {
		rows = 2000 // several chunks
	}
	id := t.newWrite(rows)
	n, err := pglean.CopyFrom(ctx, t.q, "ledger", slices.Values(slices.Repeat([]entry{{Write: id}}, rows)))
	if err == nil && n != int64(rows) {
		t.violation("COPY reported %d rows of %d", n, rows)
	}
	return t.conclude(id, err)
}

// announceSQL numbers notifications without holes: the row's lock orders the commits.
const announceSQL = `with next as (update announced set n = n + 1 returning n), entry as (insert into ledger values ($1, 0, 0))
	select n from next, pg_notify('` + channel + `', n::text)`

func (t *teller) announce(ctx context.Context) error {
	id := t.newWrite(1)
	_, err := t.q.Exec(ctx, announceSQL, id)
	return t.conclude(id, err)
}

// litter looks for other borrowers' state, and leaves its own.
func (t *teller) litter(ctx context.Context) error {
	name := strconv.FormatInt(t.number, 10)
	mess := []string{
		"set bank.teller = " + name,
		"set role guest",
		"select pg_advisory_lock_shared(" + name + ")",
		"listen mess",
		"create temp table mess()",
		"prepare mess as select 1",
		"declare mess cursor with hold for select 1",
		"begin; set local bank.teller = " + name,
	}
	return t.q.Use(ctx, func(c *pglean.Conn) error {
		found, err := pglean.One[string](ctx, c, `select concat_ws(', ',
			'setting ' || nullif(current_setting('bank.teller', true), ''),
			'role ' || nullif(current_user, session_user),
			(select 'lock ' || min(objid::int8) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()),
			(select 'channel ' || min(c) from pg_listening_channels() c),
			'table ' || to_regclass('pg_temp.mess'),
			(select 'statement ' || min(name) from pg_prepared_statements where from_sql),
			(select 'cursor ' || min(name) from pg_cursors where is_holdable))`)
		if err != nil {
			return err
		}
		if found != "" {
			t.violation("a borrower found another's session state: %s", found)
		}
		_, err = c.Exec(ctx, mess[t.random.IntN(len(mess))])
		return err
	})
}

// cancelAndGoOn leaves a statement that is about to end, so that the cancel
// request races with the next one.
func (t *teller) cancelAndGoOn(ctx context.Context) error {
	const napSQL = "select $1::int8 from pg_sleep(0.005)"
	return t.q.Use(ctx, func(c *pglean.Conn) error {
		brief, cancel := context.WithTimeout(ctx, time.Duration(t.random.Int64N(int64(5*time.Millisecond))))
		defer cancel()
		if _, err := c.Exec(brief, napSQL, 0); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		token := t.random.Int64()
		got, err := pglean.One[int64](ctx, c, napSQL, token)
		if err == nil && got != token {
			t.violation("the statement after a cancel got %d, want %d", got, token)
		}
		return err
	})
}
