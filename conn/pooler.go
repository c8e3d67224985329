package conn

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/wire"
)

// deferred keeps start-up settings in force behind a pooler.
//
// Settings that the pooler refused are made again in every transaction, and
// local to it: in transaction mode the backend is someone else's afterwards.
type deferred struct {
	inForce    bool
	overridden []string  // by the borrower's own SET
	restore    []control // for settings that the pooler made with SET, which RESET ALL erases
}

var poolerSettings = []string{"client_encoding", "DateStyle", "TimeZone", "standard_conforming_strings", "application_name"}

// identify finds out, once per address, whether a pooler is in the way. A
// pooler invents the process ID that it hands out for cancel requests.
func (s *Session) identify() error {
	if s.server.identified {
		return nil
	}
	c, address := s.connector, net.JoinHostPort(s.link.Host, strconv.Itoa(int(s.link.Port)))
	pooler, known := c.poolers.Load(address)
	if !known {
		s.blank()
		if err := s.query("SELECT pg_catalog.pg_backend_pid()"); err != nil {
			return err
		}
		_, err := s.expect(wire.RowDescription)
		var rows [][]string
		if err == nil {
			rows, err = s.textRows()
		}
		if err = s.finish(err); err != nil && (s.cause != nil || s.call.abandoned) {
			return err
		}
		s.try = try{}
		pooler = len(rows) != 1 || !slices.Equal(rows[0], []string{strconv.FormatUint(uint64(s.link.PID), 10)})
		if err == nil {
			c.poolers.Store(address, pooler)
		}
	}
	s.server.identified, s.server.pooler = true, pooler.(bool)
	if s.server.pooler {
		c.sawPooler.Store(true)
		s.server.statements.named = s.server.statements.named && c.config.Given("statement_cache")
		for _, name := range poolerSettings {
			if value, ok := s.link.Params[name]; ok {
				s.server.deferred.restore = append(s.server.deferred.restore, setConfig(name, value, false))
			}
		}
	}
	return nil
}

func (s *Session) appendDeferred() {
	if len(s.link.Deferred) == 0 || s.server.deferred.inForce || s.server.status == wire.TxFailed || s.call.sql == "" {
		return
	}
	if len(s.tx.controls) == 0 {
		switch script.Keyword(s.call.sql) {
		case "begin", "start", "set", "commit", "end", "rollback", "abort":
			return // these need no settings, and some must come first in a transaction
		case "call":
			s.call.lasting = s.server.status == wire.TxIdle // a procedure may commit
		}
	}
	if s.call.lasting {
		s.appendControl(&begin)
	}
	for _, setting := range s.deferredSettings() {
		set := setConfig(setting.Name, setting.Value, !s.call.lasting)
		s.appendControl(&set)
	}
	if s.call.lasting {
		s.appendControl(&commit)
	}
	s.try.staged.deferred = true
}

// appendUndoDeferred takes lasting settings back before the pooler can hand
// the backend to another client.
func (s *Session) appendUndoDeferred() (count int) {
	for _, setting := range s.deferredSettings() {
		count += s.appendTrailer(&control{sql: "SELECT pg_catalog.set_config($1, NULL, false)", args: []string{setting.Name}})
	}
	return count
}

func (s *Session) deferredSettings() []conninfo.Setting {
	return slices.DeleteFunc(slices.Clone(s.link.Deferred), func(setting conninfo.Setting) bool {
		return slices.Contains(s.server.deferred.overridden, setting.Name)
	})
}

// noteSet lets a borrower's SET win over the start-up value, until its RESET.
func (d *deferred) noteSet(settings []conninfo.Setting, lowerSQL string, set bool) {
	for _, setting := range settings {
		named := strings.Contains(lowerSQL, strings.ToLower(setting.Name))
		if named && strings.Contains(lowerSQL, "set local") || !named && (set || !strings.Contains(lowerSQL, "reset all")) {
			continue
		}
		d.overridden = slices.DeleteFunc(d.overridden, func(name string) bool { return name == setting.Name })
		if set {
			d.overridden = append(d.overridden, setting.Name)
		}
	}
}
