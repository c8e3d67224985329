package conn

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

// maxHeldForLookup bounds the rows that wait while their types are looked up.
const maxHeldForLookup = 1 << 20

// A Cursor reads a statement's results by pulling, as database/sql needs. It
// occupies its connection from Open until its last row, an error or Close.
type Cursor struct {
	s       *Session // nil once the exchange is over
	req     Request
	err     error
	observe func() // lets a waiting Observer finish

	columns []types.Column
	formats []types.Format // one for each column

	first   []byte       // a row that was read ahead
	held    heldRows     // more of them
	inSet   bool         // the server may have more rows for this result
	nextSet []wire.Field // the columns of the following result
}

// Open sends a statement and reads up to its first row, so that a statement
// which fails before that fails here. With no arguments, sql may hold several
// statements. Values come in the formats that [types.DriverDecoder] reads.
func (cur *Cursor) Open(ctx context.Context, c *Conn, sql string, args []any) error {
	*cur = Cursor{req: Request{SQL: sql, Args: args, Rows: (*cursorPlanner)(cur)}, formats: cur.formats}
	opened := false
	defer func() {
		if !opened || !cur.inSet && cur.nextSet == nil {
			cur.release()
		}
	}()
	if c.s.connector.Observed(ctx) {
		if ctx = cur.startObserver(ctx, c.s.connector); ctx == nil {
			return errNotRun
		}
	}
	if cur.err = c.s.enter(ctx, c, sql); cur.err == nil {
		cur.s = c.s
		cur.err = cur.s.attempt(cur.exchange)
	}
	opened = cur.err == nil
	return cur.err
}

// startObserver parks the Observer inside its run until the exchange is over,
// and returns the context that it gave, or nil. A coroutine will not do: it may
// not be resumed from another goroutine if either is locked to its thread.
func (cur *Cursor) startObserver(ctx context.Context, connector *Connector) context.Context {
	given, over, returned := make(chan context.Context), make(chan struct{}), make(chan any, 1)
	go func() {
		defer func() {
			returned <- recover()
			close(given)
		}()
		_, _ = connector.Observe(ctx, Operation{Kind: KindStatement, SQL: cur.req.SQL}, func(ctx context.Context) (Tag, error) {
			given <- ctx
			<-over
			return cur.req.tag, cur.err
		})
	}()
	cur.observe = func() {
		close(over)
		if value := <-returned; value != nil {
			panic(value)
		}
	}
	return <-given
}

func (cur *Cursor) exchange() (err error) {
	s, req := cur.s, &cur.req
	cur.columns, cur.first, cur.held, cur.inSet, cur.nextSet, req.Bytes = nil, nil, nil, false, nil, 0
	var fields []wire.Field
	if cur.goesAsText() {
		if err = checkSQL(req.SQL); err == nil {
			err = s.openSimple(req.SQL)
		}
		if err == nil {
			err = cur.lookAhead()
		}
		if fields = cur.nextSet; fields == nil {
			return err
		}
	} else if fields, err = s.open(req); err != nil {
		return err
	}
	if cur.inSet = true; fields != nil && !cur.beginSet(fields) {
		return cur.holdAndLookUp(fields)
	}
	cur.first, err = cur.read()
	return err
}

// goesAsText chooses the simple protocol for several statements, and for a text
// that may never come again, which it spares the round trip of preparing.
func (cur *Cursor) goesAsText() bool {
	s, sql := cur.s, cur.req.SQL
	if len(cur.req.Args) > 0 || s.cached(s.keyFor(&cur.req)) != nil {
		return false
	}
	recurs := s.server.statements.named && s.server.statements.seenBefore(sql)
	return script.Multiple(sql) || !recurs && s.printsISODates()
}

func (s *Session) printsISODates() bool { return strings.HasPrefix(s.setting("DateStyle"), "ISO") }

// beginSet takes the columns of rows that are on their way, and reports whether
// all their types are known.
func (cur *Cursor) beginSet(fields []wire.Field) (complete bool) {
	columns, complete := cur.s.resolveNow(fields)
	cur.columns, cur.formats, cur.inSet, cur.nextSet = columns.List, cur.formats[:0], true, nil
	for _, f := range fields {
		cur.formats = append(cur.formats, f.Format)
	}
	return complete
}

// holdAndLookUp reads the rows ahead so that the server can be asked about their
// types. If it cannot be asked soon, the types stay nameless.
func (cur *Cursor) holdAndLookUp(fields []wire.Field) error {
	for cur.inSet && len(cur.held) < maxHeldForLookup {
		body, err := cur.read()
		if err != nil {
			return err
		}
		if body != nil {
			cur.held = cur.held.add(body)
		}
	}
	if cur.inSet || cur.nextSet != nil {
		return nil
	}
	cur.s.try.spent = true
	_, columns, _, err := cur.s.resolve(false, nil, fields, true)
	if err == nil {
		cur.columns = columns.List
	}
	return err
}

// read returns the current result's next row. At its end it reads on to the next
// result or the end of the exchange.
func (cur *Cursor) read() ([]byte, error) {
	s := cur.s
	body, err := s.nextRow()
	if body != nil {
		cur.req.Bytes += len(body)
		return body, nil
	}
	cur.inSet = false
	switch {
	case err != nil:
		return nil, s.locate(err, cur.req.SQL)
	case s.pipe.simple:
		return nil, cur.lookAhead()
	}
	s.pipe.ours.all = cur.req.trailer
	return nil, s.finish(nil)
}

// lookAhead reads a simple query's answers up to its next result with columns,
// or to its end.
func (cur *Cursor) lookAhead() error {
	s := cur.s
	for {
		kind, body, err := s.next()
		switch {
		case err != nil:
			return s.locate(err, cur.req.SQL)
		case kind == wire.ReadyForQuery:
			return s.finish(nil)
		case kind == wire.CopyInResponse:
			return s.refuseCopy()
		case kind == wire.RowDescription || kind == wire.DataRow:
			cur.nextSet, _, err = s.decodeFields(kind, body)
			return err
		}
	}
}

// Columns returns the current result's columns and the format of each. They are
// valid until NextSet or Open, and must not be changed.
func (cur *Cursor) Columns() ([]types.Column, []types.Format) { return cur.columns, cur.formats }

// Next returns the body of the current result's next DataRow, valid until the
// next call, or nil at that result's end. After the last result, nil with no
// error means that the statement succeeded.
func (cur *Cursor) Next() (body []byte, err error) {
	switch {
	case cur.first != nil:
		body, cur.first = cur.first, nil
		return body, nil
	case len(cur.held) > 0:
		end := 4 + binary.BigEndian.Uint32(cur.held)
		body, cur.held = cur.held[4:end:end], cur.held[end:]
		return body, nil
	case !cur.inSet:
		return nil, cur.err
	}
	s := cur.s
	s.try.spent = true
	if body, err = cur.read(); err != nil {
		cur.nextSet, cur.err = nil, s.verdict(s.finish(err))
	}
	if body == nil && cur.nextSet == nil {
		cur.release()
	}
	return body, cur.err
}

// HasNextSet reports, once Next has returned nil, whether another result follows.
func (cur *Cursor) HasNextSet() bool { return cur.nextSet != nil }

// NextSet skips the rest of the current result and moves to the next. It returns
// false after the last.
func (cur *Cursor) NextSet() (bool, error) {
	for body, _ := cur.Next(); body != nil; {
		body, _ = cur.Next()
	}
	if cur.nextSet == nil {
		return false, cur.err
	}
	cur.beginSet(cur.nextSet)
	return true, nil
}

// Close reads whatever is left, so that a write is never undone, and frees the
// connection. It returns the statement's tag, the size of its rows and its error.
func (cur *Cursor) Close() (tag Tag, bytes int, err error) {
	for more := true; more; {
		more, err = cur.NextSet()
	}
	return cur.req.tag, cur.req.Bytes, err
}

func (cur *Cursor) release() {
	cur.inSet, cur.nextSet, cur.req.Args = false, nil, nil
	if s := cur.s; s != nil {
		if cur.s = nil; cur.err == nil {
			cur.req.tag = s.try.tag
		}
		s.leave()
	}
	if finish := cur.observe; finish != nil {
		cur.observe = nil
		finish()
	}
}

// A cursorPlanner is a Cursor as the Receiver that chooses formats. It is given no rows.
type cursorPlanner Cursor

func (p *cursorPlanner) Plan(columns *types.Columns) ([]types.Format, error) {
	// An unnamed statement's columns may turn out to have changed, and only text
	// can be read whatever they have become.
	text := p.req.statement.name == "" && p.s.printsISODates()
	p.columns, p.formats = columns.List, slices.Grow(p.formats[:0], len(columns.List))
	for i := range p.columns {
		format := types.Text
		if !text {
			format = types.DriverFormat(p.columns[i].Type)
		}
		p.formats = append(p.formats, format)
	}
	return p.formats, nil
}

func (*cursorPlanner) Row([]byte) error { return nil }
func (*cursorPlanner) End() error       { return nil }
func (*cursorPlanner) Streams() bool    { return true }
func (*cursorPlanner) Reset()           {}
