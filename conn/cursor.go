package conn

import (
	"context"
	"iter"

	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

// A Cursor reads a statement's results by pulling, as database/sql needs. It
// occupies its connection from Open until Close.
type Cursor struct {
	s       *Session
	req     Request
	inSet   bool         // rows may follow
	next    []wire.Field // the columns of a set that was looked ahead to
	done    bool         // the exchange is over, with err
	err     error
	observe func() // lets a waiting Observer finish
}

// Open sends a statement and tells rows.Plan the first result's columns. With
// no arguments, sql may hold several statements. If Open fails, the Cursor is
// closed.
func (cur *Cursor) Open(ctx context.Context, c *Conn, rows Receiver, sql string, args []any) error {
	*cur = Cursor{req: Request{SQL: sql, Args: args, Rows: rows}}
	if c.s.connector.Observed(ctx) {
		return cur.openObserved(ctx, c)
	}
	return cur.open(ctx, c)
}

// openObserved parks the Observer in a coroutine, so that its run lasts until Close.
func (cur *Cursor) openObserved(ctx context.Context, c *Conn) error {
	next, stop := iter.Pull(func(yield func(context.Context) bool) {
		_, _ = c.s.connector.Observe(ctx, Operation{Kind: KindStatement, SQL: cur.req.SQL}, func(ctx context.Context) (Tag, error) {
			yield(ctx)
			return cur.req.tag, cur.err
		})
	})
	ctx, ran := next()
	if !ran {
		return errNotRun
	}
	cur.observe = stop
	return cur.open(ctx, c)
}

func (cur *Cursor) open(ctx context.Context, c *Conn) error {
	s, opened := c.s, false
	defer func() {
		if !opened {
			cur.release()
		}
	}()
	if cur.err = s.enter(ctx, c, cur.req.SQL); cur.err != nil {
		return cur.err
	}
	cur.s = s
	cur.err = s.attempt(cur.exchange)
	opened = cur.err == nil
	return cur.err
}

func (cur *Cursor) exchange() error {
	s, req := cur.s, &cur.req
	if len(req.Args) == 0 && s.cached(s.keyFor(req)) == nil && !s.worthPreparing(req.SQL) {
		if err := checkSQL(req.SQL); err != nil {
			return err
		}
		if err := s.openSimple(req.SQL); err != nil {
			return err
		}
		found, err := cur.lookAhead()
		if err != nil {
			return err
		}
		if !found {
			cur.done = true
			_, err = req.Rows.Plan(types.NewColumns(nil, true))
			return both(err, s.finish(nil))
		}
		return cur.beginSet(cur.next)
	}
	changed, err := s.open(req)
	if cur.inSet = true; err == nil && changed != nil {
		err = cur.beginSet(changed)
	}
	return err
}

func (s *Session) worthPreparing(sql string) bool {
	return s.server.statements.named && s.server.statements.seenBefore(sql) && !script.Multiple(sql)
}

func (cur *Cursor) beginSet(fields []wire.Field) error {
	columns, _ := cur.s.resolveNow(fields)
	cur.inSet, cur.next = true, nil
	_, err := cur.req.Rows.Plan(columns)
	return err
}

// lookAhead reads a simple query's answers up to its next result with columns.
func (cur *Cursor) lookAhead() (found bool, err error) {
	s := cur.s
	for {
		kind, body, err := s.next()
		switch {
		case err != nil:
			return false, s.locate(err, cur.req.SQL)
		case kind == wire.ReadyForQuery:
			return false, nil
		case kind == wire.CopyInResponse:
			return false, s.refuseCopy()
		case kind == wire.RowDescription || kind == wire.DataRow:
			cur.next, _, err = s.decodeFields(kind, body)
			return err == nil, err
		}
	}
}

// Next returns the body of the current result's next DataRow, valid until the
// next call, or nil at that result's end. After the last result, nil with no
// error means that the statement succeeded.
func (cur *Cursor) Next() ([]byte, error) {
	if !cur.inSet {
		return nil, cur.err
	}
	s := cur.s
	if s.cancelled() {
		return nil, cur.end(s.abandon(errInterrupted))
	}
	s.try.spent = true
	body, err := s.nextRow()
	if body != nil {
		return body, nil
	}
	cur.inSet = false
	if err == nil && s.pipe.simple {
		var found bool
		if found, err = cur.lookAhead(); found {
			return nil, nil
		}
	} else if err == nil {
		s.pipe.ours.all = cur.req.trailer
	}
	return nil, cur.end(s.locate(err, cur.req.SQL))
}

func (cur *Cursor) end(err error) error {
	if err = cur.s.finish(err); err != nil {
		err = cur.s.verdict(err)
	}
	cur.inSet, cur.next, cur.done, cur.err = false, nil, true, err
	return err
}

// HasNextSet reports, once Next has returned nil, whether another result follows.
func (cur *Cursor) HasNextSet() bool { return cur.next != nil }

// NextSet skips the rest of the current result and moves to the next, whose
// columns it tells the Receiver's Plan. It returns false after the last.
func (cur *Cursor) NextSet() (bool, error) {
	if err := cur.skipSet(); err != nil || cur.next == nil {
		return false, err
	}
	if err := cur.beginSet(cur.next); err != nil {
		return false, cur.end(err)
	}
	return true, nil
}

func (cur *Cursor) skipSet() error {
	for {
		if body, err := cur.Next(); body == nil {
			return err
		}
	}
}

// Close reads whatever is left, so that a write is never undone, and frees the
// connection. It returns the statement's error, if any.
func (cur *Cursor) Close() error {
	defer cur.release()
	for cur.s != nil && !cur.done && cur.skipSet() == nil {
		cur.inSet, cur.next = cur.next != nil, nil
	}
	return cur.err
}

func (cur *Cursor) release() {
	if s := cur.s; s != nil {
		cur.s, cur.req.tag = nil, s.try.tag
		s.leave()
	}
	if stop := cur.observe; stop != nil {
		cur.observe = nil
		stop()
	}
}

// Describe prepares sql without running it and returns its number of parameters.
func Describe(ctx context.Context, c *Conn, sql string) (parameters int, err error) {
	err = c.hold(ctx, sql, func(s *Session) error {
		return s.attempt(func() error {
			st, err := s.described(sql)
			if err == nil {
				parameters = len(st.params)
			}
			return err
		})
	})
	return parameters, err
}
