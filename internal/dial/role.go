package dial

import (
	"fmt"

	"github.com/pglean/pglean/wire"
)

const (
	standbyParam  = "in_hot_standby"
	readOnlyParam = "default_transaction_read_only"
)

// Suits reports whether target_session_attrs still holds for a session that
// reports these settings. prefer-standby always does.
func (d *Dialer) Suits(params map[string]string) bool {
	want := d.cfg.TargetSessionAttrs
	return want == "any" || want == "prefer-standby" || mismatch(want, params) == nil
}

// mismatch says why a session is not the kind wanted.
func mismatch(want string, params map[string]string) error {
	standby := params[standbyParam] == "on"
	readOnly := standby || params[readOnlyParam] == "on"
	var is string
	switch {
	case want == "read-write" && readOnly:
		is = "read-only"
	case want == "read-only" && !readOnly:
		is = "writable"
	case want == "primary" && standby:
		is = "a standby"
	case (want == "standby" || want == "prefer-standby") && !standby:
		is = "a primary"
	default:
		return nil
	}
	return fmt.Errorf("the server is %s, and target_session_attrs=%s", is, want)
}

const roleQuery = `select case when pg_catalog.pg_is_in_recovery() then 'on' else 'off' end,
 pg_catalog.current_setting('` + readOnlyParam + `')`

// learnRole asks for the two settings that target_session_attrs needs, which
// servers before 14 and some poolers do not report.
func (s *startup) learnRole() error {
	params := s.link.Params
	if s.dialer.cfg.TargetSessionAttrs == "any" || params[standbyParam] != "" && params[readOnlyParam] != "" {
		return nil
	}
	if err := s.send(wire.AppendQuery(nil, roleQuery)); err != nil {
		return err
	}
	for _, want := range []byte{wire.RowDescription, wire.DataRow, wire.CommandComplete, wire.ReadyForQuery} {
		kind, body, err := s.next()
		switch {
		case err != nil:
			return err
		case kind != want:
			return wire.OutOfTurn(kind)
		case kind == wire.DataRow:
			values, err := wire.DecodeDataRow(nil, body)
			if err != nil || len(values) != 2 {
				return fmt.Errorf("%w: malformed answer about its role", wire.ErrProtocol)
			}
			params[standbyParam], params[readOnlyParam] = string(values[0]), string(values[1])
		case kind == wire.ReadyForQuery:
			return checkIdle(body)
		}
	}
	return nil
}
