package conn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

// maxFetched bounds the rows of one of our own queries, in bytes.
const maxFetched = 16 << 20

func checkSQL(sql string) error {
	if strings.IndexByte(sql, 0) >= 0 {
		return errNUL
	}
	if len(sql) > wire.MaxMessage-1<<20 {
		return fmt.Errorf("pglean: the SQL is %d bytes, above the server's limit of 1 GiB", len(sql))
	}
	return nil
}

// isDML reports whether sql reads or writes rows, as opposed to changing the
// schema or the session.
func isDML(sql string) bool {
	switch script.Keyword(sql) {
	case "select", "insert", "update", "delete", "with", "values", "merge", "table":
		return true
	}
	return false
}

func (s *Session) keyFor(req *Request) statementKey {
	return statementKey{sql: req.SQL, scope: s.currentScope(), bare: req.Rows == nil && len(req.Args) == 0 && !s.call.pure}
}

// bareStatement returns a statement that is parsed in the write that runs it.
func (s *Session) bareStatement(key statementKey) *Statement {
	if !s.server.statements.named || !isDML(key.sql) || !s.server.statements.seenBefore(key.sql) {
		return unnamedStatement(key)
	}
	st := s.newStatement(key)
	s.keep(st)
	return st
}

// described returns the description of sql, from the cache or the server.
func (s *Session) described(sql string) (*Statement, error) {
	key := statementKey{sql: sql, scope: s.currentScope()}
	if st := s.cached(key); st != nil {
		return st, nil
	}
	if err := checkSQL(sql); err != nil {
		return nil, err
	}
	st := s.newStatement(key)
	return st, s.prepare(false, st)
}

// prepare describes statements in one round trip and caches them. With hold
// the pipeline stays open.
func (s *Session) prepare(hold bool, statements ...*Statement) error {
	if err := s.start(); err != nil {
		return err
	}
	for _, st := range statements {
		s.appendDescribe(st)
	}
	if err := s.sendHeld(hold); err != nil {
		return err
	}
	return s.awaitDescriptions(hold, statements...)
}

func (s *Session) sendHeld(hold bool) error {
	if hold {
		return s.flush()
	}
	return s.sync()
}

func (s *Session) appendParse(st *Statement) {
	s.appendCloses()
	if st.name != "" {
		s.pipe.out = wire.AppendClose(s.pipe.out, st.name) // a cancelled attempt may have left it
	}
	s.pipe.out = wire.AppendParse(s.pipe.out, st.name, st.key.sql, st.oids)
}

func (s *Session) appendDescribe(st *Statement) {
	s.appendParse(st)
	s.pipe.out = wire.AppendDescribe(s.pipe.out, st.name)
}

func (s *Session) awaitDescriptions(hold bool, statements ...*Statement) (err error) {
	defer func() {
		for _, st := range statements {
			if st.parsed = err == nil; st.parsed {
				s.keep(st)
			} else {
				s.server.statements.close(st)
			}
		}
	}()
	fields := make([][]wire.Field, len(statements))
	for i, st := range statements {
		if fields[i], err = s.readDescription(st); err != nil {
			return err
		}
	}
	if !hold {
		if err := s.finish(nil); err != nil {
			return err
		}
	}
	for i, st := range statements {
		if st.params, st.columns, st.lookedUp, err = s.resolve(hold, st.oids, fields[i], false); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) readDescription(st *Statement) ([]wire.Field, error) {
	body, err := s.expect(wire.ParameterDescription)
	if err != nil {
		return nil, s.locate(err, st.key.sql)
	}
	if st.oids, err = wire.DecodeParameterDescription(nil, body); err != nil {
		return nil, s.lose(s.explain(err))
	}
	// Values need a description, and the cache holds none from another encoding.
	if s.server.scope.foreignEncoding {
		return nil, fmt.Errorf("pglean: client_encoding was set to %s, which would garble text; run RESET client_encoding before sending or reading values", s.link.Params["client_encoding"])
	}
	signature := string(body)
	fields, body, err := s.readFields()
	st.signature = signature + string(body)
	return fields, err
}

// readFields reads a result's columns, which own their names.
func (s *Session) readFields() (fields []wire.Field, body []byte, err error) {
	kind, body, err := s.next()
	if err != nil || kind == wire.NoData {
		return nil, nil, err
	}
	return s.decodeFields(kind, body)
}

func (s *Session) decodeFields(kind byte, body []byte) ([]wire.Field, []byte, error) {
	if kind != wire.RowDescription {
		return nil, nil, s.outOfTurn(kind)
	}
	body = slices.Clone(body)
	fields, err := wire.DecodeRowDescription(make([]wire.Field, 0, min(len(body)/20, 64)), body)
	if err != nil {
		return nil, nil, s.lose(s.explain(err))
	}
	return fields, body, nil
}

// locate makes the server's error show its place in sql.
func (s *Session) locate(err error, sql string) error {
	if e, ok := err.(*wire.Error); ok && !s.try.oursFailed {
		wire.Locate(e, sql, 0)
	}
	return err
}

// resolve turns OIDs into types, asking the server about those it must.
func (s *Session) resolve(hold bool, paramOIDs []uint32, fields []wire.Field, fixed bool) (params []*types.Type, columns *types.Columns, lookedUp bool, err error) {
	oids := slices.Grow(slices.Clip(paramOIDs), len(fields))
	for _, f := range fields {
		oids = append(oids, f.Type)
	}
	catalog := s.connector.schema.Load().types(s.call.began)
	resolved, err := catalog.Resolve(oids, func(sql, arg string) ([][]string, error) { return s.fetch(hold, sql, arg) })
	if err != nil {
		return nil, nil, false, err
	}
	lookedUp = slices.ContainsFunc(oids, func(oid uint32) bool { return types.Builtin(oid) == nil })
	return resolved[:len(paramOIDs)], newColumns(fields, resolved[len(paramOIDs):], fixed), lookedUp, nil
}

// resolveNow is resolve for rows that are already on their way, when the
// server cannot be asked. complete is false if some type stayed unknown.
func (s *Session) resolveNow(fields []wire.Field) (columns *types.Columns, complete bool) {
	catalog := s.connector.schema.Load().types(s.call.began)
	resolved, complete := make([]*types.Type, len(fields)), true
	for i, f := range fields {
		if resolved[i] = types.Builtin(f.Type); resolved[i] != nil {
			continue
		}
		known, err := catalog.Resolve([]uint32{f.Type}, func(string, string) ([][]string, error) { return nil, types.ErrStale })
		if err == nil {
			resolved[i] = known[0]
		} else {
			resolved[i], complete = types.Opaque(f.Type), false
		}
	}
	return newColumns(fields, resolved, true), complete
}

func newColumns(fields []wire.Field, resolved []*types.Type, fixed bool) *types.Columns {
	list := make([]types.Column, len(fields))
	for i, f := range fields {
		list[i] = types.Column{Name: string(f.Name), Type: resolved[i], Modifier: f.Modifier, Format: f.Format}
	}
	return types.NewColumns(list, fixed)
}

// ask runs a query of our own for one value, with nothing ahead of it and before
// an attempt has begun.
func (s *Session) ask(sql string) (value string, err error) {
	s.blank()
	if err := s.query(sql); err != nil {
		return "", err
	}
	var rows [][]string
	if _, err = s.expect(wire.RowDescription); err == nil {
		rows, err = s.textRows()
	}
	if err = s.finish(err); err != nil {
		return "", err
	}
	s.try = try{}
	return strings.Join(slices.Concat(rows...), ""), nil
}

// fetch runs a query of our own, all in text.
func (s *Session) fetch(hold bool, sql string, args ...string) ([][]string, error) {
	if err := s.start(); err != nil {
		return nil, err
	}
	s.appendFetch(sql, args...)
	if err := s.sendHeld(hold); err != nil {
		return nil, err
	}
	rows, err := s.ownRows()
	if err == nil && !hold {
		err = s.finish(nil)
	}
	return rows, err
}

func (s *Session) appendFetch(sql string, args ...string) {
	s.pipe.out = wire.AppendExecute(wire.AppendBindText(wire.AppendParse(s.pipe.out, "", sql, nil), "", args...))
}

// ownRows reads the answer to a query of our own, which tells nothing about
// how far the user's statement got.
func (s *Session) ownRows() ([][]string, error) {
	bound, tag, sql := s.try.bound, s.try.tag, s.call.sql
	defer func() { s.try.bound, s.try.tag, s.call.sql = bound, tag, sql }()
	s.call.sql = ""
	if _, err := s.expect(wire.BindComplete); err != nil {
		return nil, err
	}
	return s.textRows()
}

func (s *Session) textRows() (rows [][]string, err error) {
	var values [][]byte
	for size := 0; ; {
		body, err := s.nextRow()
		if body == nil {
			return rows, err
		}
		if size += len(body) + 64; size > maxFetched {
			err = fmt.Errorf("%w: a catalog query returned more than %d bytes", wire.ErrProtocol, maxFetched)
		} else {
			values, err = wire.DecodeDataRow(values[:0], body)
		}
		if err != nil {
			return nil, s.lose(s.explain(err))
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		rows = append(rows, row)
	}
}
