package conn

import (
	"context"
	"strings"

	"github.com/pglean/pglean/wire"
)

// ProvePure asks the server, on a clean session, whether sql is a pure read: a
// SELECT with no locking clause and no volatile function, even behind a view, a
// policy or an operator. Those are the terms on which the planner folds a CTE
// into its parent, so the plan tells. It returns nil for a no.
func (s *Session) ProvePure(ctx context.Context, sql string) (*Statement, error) {
	if err := s.enter(ctx, nil, sql); err != nil {
		return nil, err
	}
	defer s.leave()
	var proven *Statement
	err := s.attempt(func() error {
		st, err := s.described(sql)
		if err != nil || s.server.pooler {
			return err
		}
		if err := s.start(); err != nil {
			return err
		}
		probe := "EXPLAIN (COSTS OFF) WITH pglean_probe AS NOT MATERIALIZED (" + strings.TrimRight(sql, "; \t\r\n") + "\n) SELECT FROM pglean_probe"
		var nulls wire.Bind
		out := nulls.Begin(wire.AppendParse(s.pipe.out, "", probe, st.oids), "", len(st.oids))
		for range st.oids {
			out = nulls.EndValue(nulls.BeginValue(out), 0, true)
		}
		s.pipe.out = wire.AppendExecute(nulls.End(out, nil))
		if err := s.sync(); err != nil {
			return err
		}
		plan, err := s.ownRows()
		if err = s.finish(err); err != nil {
			return err
		}
		for _, line := range plan {
			if strings.Contains(strings.Join(line, ""), "CTE Scan on pglean_probe") {
				return nil
			}
		}
		proven = st
		return nil
	})
	return proven, err
}

// Current reports whether no schema change has been seen since st was described.
func (c *Connector) Current(st *Statement) bool { return st.schema == c.schema.Load() }
