package conn

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

// A Receiver takes a statement's rows. Package pglean's generic functions make
// them; a wrapper of [Querier] only passes them on.
type Receiver interface {
	// Plan prepares for rows of the given columns, and returns the formats it
	// wants them in. It is called again if the columns change.
	Plan(columns *types.Columns) ([]types.Format, error)
	// Row takes the body of a DataRow message, which it must not keep. After an
	// error the remaining rows are discarded.
	Row(body []byte) error
	// End is called after the last row.
	End() error
	// Streams reports whether rows reach the program as they arrive.
	Streams() bool
	// Reset forgets the rows so far, before a statement runs again. A Receiver
	// that streams is never asked to forget a row.
	Reset()
}

// A Request is one statement to run.
type Request struct {
	SQL  string
	Args []any
	Rows Receiver // nil discards them
	// Bytes is the size of the rows received.
	Bytes int
	// Pure says that the statement is a proven pure read, which needs no reset
	// between borrowers and may run again after a lost connection.
	Pure bool

	reused    bool // statement came from the cache
	statement *Statement
	tag       Tag
	trailer   int // statements of ours behind it
}

// Run runs one statement for a pool, which holds the session's lease.
func (s *Session) Run(ctx context.Context, req *Request) (Tag, error) {
	return s.run(ctx, nil, req)
}

func (s *Session) run(ctx context.Context, c *Conn, req *Request) (Tag, error) {
	if err := s.enter(ctx, c, req.SQL); err != nil {
		return Tag{}, err
	}
	defer s.leave()
	s.call.alone = c == nil
	s.call.pure = req.Pure && !s.server.pooler
	err := s.attempt(func() error {
		fields, err := s.open(req)
		switch {
		case err != nil:
			return err
		case s.pipe.simple:
			return s.locate(s.drain(), req.SQL)
		}
		return s.deliver(req, fields)
	})
	if err != nil {
		return Tag{}, err
	}
	if c == nil && s.server.status != wire.TxIdle {
		return Tag{}, errLeftOpen
	}
	if req.Rows != nil {
		err = req.Rows.End()
	}
	return s.try.tag, err
}

// open sends a statement and reads up to its first row. It returns the
// result's columns if they turn out to differ from those planned for.
func (s *Session) open(req *Request) (changed []wire.Field, err error) {
	key := s.keyFor(req)
	req.statement = s.cached(key)
	if req.reused = req.statement != nil; !req.reused {
		if err := checkSQL(req.SQL); err != nil {
			return nil, err
		}
		switch {
		case key.bare && script.Multiple(req.SQL):
			return nil, s.openSimple(req.SQL)
		case key.bare:
			req.statement = s.bareStatement(key)
		default:
			if req.statement, err = s.described(req.SQL); err != nil {
				return nil, err
			}
		}
	}
	s.try.lone, s.call.lasting = true, s.call.lasting || s.mayCommit(req.SQL)
	if err := s.startWith(s.call.lasting); err != nil {
		return nil, err
	}
	if err := s.appendRequest(req); err != nil {
		return nil, err
	}
	switch req.trailer = 0; {
	case s.call.pure:
		req.trailer = s.appendTrailer(req.statement.readReset()...)
	case s.call.lasting:
		req.trailer = s.appendUndoDeferred()
	}
	if err := s.launch(); err != nil {
		return nil, err
	}
	s.try.last = s.call.alone && !s.call.pure && req.statement.dml
	if err := s.sync(); err != nil {
		return nil, err
	}
	return s.readHead(req)
}

// openSimple sends a text that may hold several statements.
func (s *Session) openSimple(sql string) error {
	if err := s.checkSeveral(sql); err != nil {
		return err
	}
	if err := s.start(); err != nil {
		return err
	}
	s.server.residue.called = true
	if err := s.launch(); err != nil {
		return err
	}
	s.noteTexts(sql)
	s.try.pipelined = false
	return s.query(sql)
}

// appendRequest appends the messages that run req.
func (s *Session) appendRequest(req *Request) (err error) {
	st, oidsAt := req.statement, 0
	if !s.call.pure && s.mayHideState(req) {
		s.server.residue.called = true
	}
	if st.name == "" || !st.parsed {
		s.appendParse(st)
		oidsAt = len(s.pipe.out) - 4*len(st.oids)
	}
	if s.pipe.out, err = st.appendBind(s.pipe.out, req.Args, req.Rows, oidsAt); err != nil {
		s.suspect(req)
		return err
	}
	if st.name == "" && req.Rows != nil {
		// This is a new Parse, whose columns need not be the ones described.
		s.pipe.out = wire.AppendDescribePortal(s.pipe.out)
	}
	s.pipe.out = wire.AppendExecute(s.pipe.out)
	return nil
}

// suspect asks for another attempt if req's failure may be a cache's fault.
func (s *Session) suspect(req *Request) {
	if req.reused || req.statement.lookedUp && !s.call.refreshed {
		s.call.refreshed = true
		s.distrust(req.statement)
	}
}

// appendBind encodes the arguments. If a Parse comes first, oidsAt is where its
// parameter types are: those of text values are cleared, for the server to
// infer afresh, while binary values keep the type that they were encoded as.
func (st *Statement) appendBind(out []byte, args []any, rows Receiver, oidsAt int) (_ []byte, err error) {
	if len(args) != len(st.params) {
		return out, fmt.Errorf("pglean: the statement takes %d arguments but was given %d", len(st.params), len(args))
	}
	if len(args) > wire.MaxParameters {
		return out, fmt.Errorf("pglean: %d arguments are more than the server's limit of %d; pass slices, or use CopyFrom", len(args), wire.MaxParameters)
	}
	var formats []types.Format
	if rows != nil {
		rows.Reset()
		if formats, err = rows.Plan(st.columns); err != nil {
			return out, err
		}
	}
	var bind wire.Bind
	start := len(out)
	out = bind.Begin(out, st.name, len(args))
	for i, arg := range args {
		value, format, null, err := appendArgument(bind.BeginValue(out), st.params[i], arg)
		if err != nil {
			return out, fmt.Errorf("pglean: parameter $%d: %w", i+1, err)
		}
		if out = bind.EndValue(value, format, null); len(out)-start > wire.MaxMessage-2*len(formats) {
			return out, fmt.Errorf("pglean: parameter $%d takes the arguments past the server's limit of 1 GiB", i+1)
		}
		if oidsAt > 0 && (null || format == types.Text) {
			binary.BigEndian.PutUint32(out[oidsAt+4*i:], 0)
		}
	}
	return bind.End(out, formats), nil
}

// readHead reads what precedes req's rows.
func (s *Session) readHead(req *Request) (changed []wire.Field, err error) {
	st := req.statement
	if _, err := s.expect(wire.BindComplete); err != nil {
		if e, ok := err.(*wire.Error); ok && !s.try.oursFailed && suggestsStale(e) {
			if e.Code == sqlstate.FeatureNotSupported && e.Routine == "RevalidateCachedQuery" {
				s.connector.schemaChanged() // spares other sessions, whose transactions could not retry
			} else if e.Code == sqlstate.InvalidSQLStatementName {
				s.server.statements.forgetAll()
			}
			s.suspect(req)
		}
		return nil, s.locate(err, req.SQL)
	}
	st.parsed = true
	if st.shifts || !st.dml {
		s.noteText(req.SQL, req.Args)
	}
	if st.name != "" || req.Rows == nil {
		return nil, nil
	}
	fields, _, err := s.readFields()
	if err != nil || st.describes(fields) {
		return nil, err
	}
	s.server.statements.drop(st)
	return append([]wire.Field{}, fields...), nil
}

func (st *Statement) describes(fields []wire.Field) bool {
	if len(fields) != len(st.columns.List) {
		return false
	}
	for i, column := range st.columns.List {
		if f := fields[i]; f.Type != column.Type.OID || string(f.Name) != column.Name {
			return false
		}
	}
	return true
}

// deliver hands req its rows and finishes the exchange.
func (s *Session) deliver(req *Request, changed []wire.Field) error {
	if changed != nil && !s.replan(req.Rows, changed) {
		return s.redecode(req, changed, nil)
	}
	stopped, err := s.readRows(req)
	if errors.Is(err, types.ErrStale) {
		return s.redecode(req, changed, stopped)
	}
	if err != nil {
		return err
	}
	s.pipe.ours.all = req.trailer
	return s.finish(nil)
}

// readRows passes rows on until the statement is complete. If the Receiver
// refuses one, that row is returned with the error.
func (s *Session) readRows(req *Request) (stopped []byte, err error) {
	streams := req.Rows != nil && req.Rows.Streams()
	for {
		body, err := s.nextRow()
		if body == nil {
			return nil, s.locate(err, req.SQL)
		}
		req.Bytes += len(body)
		if req.Rows == nil {
			continue
		}
		if streams {
			if s.cancelled() {
				return nil, s.abandon(errInterrupted)
			}
			s.try.spent = true
		}
		if err := req.Rows.Row(body); err != nil {
			return body, err
		}
	}
}
