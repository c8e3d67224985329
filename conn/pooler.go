package conn

import (
	"errors"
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
		pid, err := s.ask("SELECT pg_catalog.pg_backend_pid()")
		if err != nil && (s.cause != nil || s.call.abandoned) {
			return err
		}
		s.try = try{}
		pooler = pid != strconv.FormatUint(uint64(s.link.PID), 10)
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

func (s *Session) appendDeferred(lasting bool) {
	if len(s.link.Deferred) == 0 || s.server.deferred.inForce || s.server.status == wire.TxFailed || s.call.sql == "" {
		return
	}
	if len(s.tx.controls) == 0 && !s.try.pipelined && !script.Multiple(s.call.sql) {
		switch script.Keyword(s.call.sql) {
		case "begin", "start", "set", "commit", "end", "rollback", "abort":
			return // these need no settings, and some must come first in a transaction
		}
	}
	if lasting {
		s.appendControl(&begin)
	}
	for _, setting := range s.deferredSettings() {
		set := setConfig(setting.Name, setting.Value, !lasting)
		s.appendControl(&set)
	}
	if lasting {
		s.appendControl(&commit)
	}
	s.try.staged.deferred = true
}

// mayCommit reports whether a lone statement could end its own transaction, and
// with it the deferred settings.
func (s *Session) mayCommit(sql string) bool {
	if len(s.link.Deferred) == 0 || s.inTransaction() {
		return false
	}
	keyword := script.Keyword(sql)
	return keyword == "call" || keyword == "do" && mentions(sql, "commit", "rollback")
}

// checkFollowed refuses a statement that would end the transaction, and leave
// those sent behind it without the deferred settings.
func (s *Session) checkFollowed(sql string) error {
	if len(s.link.Deferred) == 0 {
		return nil
	}
	switch script.Keyword(sql) {
	case "commit", "end", "rollback", "abort":
		if !slices.Contains(strings.Fields(strings.ToLower(sql)), "to") { // a savepoint
			return errors.New("pglean: behind this pooler, statements after a COMMIT or ROLLBACK in the same call would lose the connection string's settings; send them apart, as Script does")
		}
	}
	return nil
}

// checkSeveral is checkFollowed for each statement of a text but the last.
func (s *Session) checkSeveral(sql string) error {
	if len(s.link.Deferred) == 0 {
		return nil
	}
	statements, _ := script.Split(sql, s.standardStrings()) // the server refuses a malformed text whole
	for i := range len(statements) - 1 {
		if err := s.checkFollowed(statements[i].SQL); err != nil {
			return err
		}
	}
	return nil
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
func (d *deferred) noteSet(settings []conninfo.Setting, sql string) {
	if len(settings) == 0 {
		return
	}
	statements, _ := script.Split(sql, true) // the server has accepted the text
	for _, statement := range statements {
		changed, reset := script.Setting(statement.SQL)
		for _, setting := range settings {
			if !strings.EqualFold(setting.Name, changed) && (!reset || changed != "all") {
				continue
			}
			d.overridden = slices.DeleteFunc(d.overridden, func(name string) bool { return name == setting.Name })
			if !reset {
				d.overridden = append(d.overridden, setting.Name)
			}
		}
	}
}
