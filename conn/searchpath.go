package conn

import (
	"hash/maphash"

	"github.com/pglean/pglean/wire"
)

// notePath allows for a statement that may set search_path.
func (s *Session) notePath(sql string, args []any) {
	if _, reported := s.link.Params["search_path"]; reported {
		return
	}
	local := &s.server.scope.local
	if namesSetting(sql, args, "search_path") || mentions(sql, "set schema", "local schema", "session schema") ||
		local.searchPath != 0 && mentions(sql, "reset", "discard") {
		local.pathUnknown, local.pathInTx = true, true
	}
}

// undoPath allows for the end of a transaction, or a rollback within one.
func (l *localScope) undoPath() { l.pathUnknown = l.pathUnknown || l.pathInTx }

// askPath learns a search_path that may have changed. That costs a round trip,
// but only following the statements exactly would tell what outlives a
// transaction. SHOW takes no snapshot, so SET TRANSACTION can still come next.
func (s *Session) askPath() error {
	local := &s.server.scope.local
	if !local.pathUnknown || s.server.status == wire.TxFailed || s.call.sql == commit.sql {
		return nil
	}
	path, err := s.ask("SHOW search_path")
	if err == nil {
		local.searchPath, local.pathUnknown = maphash.String(scopeSeed, path), false
	}
	return err
}
