package dial

import (
	"errors"
	"slices"
	"strings"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/sqlstate"
	"github.com/pglean/pglean/wire"
)

// poolerSettings are those that every PgBouncer accepts at start-up, and keeps
// for each client.
var poolerSettings = []string{"application_name", "datestyle", "timezone", "standard_conforming_strings"}

// poolerSays reads a PgBouncer's error by its text, since they all share one code.
func poolerSays(err error, text string) bool {
	e, ok := errors.AsType[*wire.Error](err)
	return ok && e.Code == "08P01" && strings.Contains(e.Message, text)
}

func refusesSetting(err error) bool { return poolerSays(err, "unsupported startup parameter") }

func wrongPassword(err error) bool {
	return sqlstate.Of(err) == "28P01" || poolerSays(err, "authentication failed")
}

// splitForPooler parts settings into those to send at start-up and those to
// apply afterwards. Each name comes once, with the value that a server would
// have settled on.
func splitForPooler(settings []conninfo.Setting) (sent, deferred []conninfo.Setting, err error) {
	var fromOptions, direct []conninfo.Setting
	for _, s := range settings {
		if s.Name != "options" {
			direct = append(direct, s)
			continue
		}
		var ok bool
		if fromOptions, ok = conninfo.SplitOptions(s.Value); !ok {
			return nil, nil, errors.New("the pooler refuses options, and only its -c name=value settings can be applied another way")
		}
	}
	all := append(fromOptions, direct...)
	for i, s := range all {
		name := strings.ToLower(s.Name)
		switch {
		case name == "client_encoding": // UTF8, and sent anyway
		case slices.ContainsFunc(all[i+1:], func(later conninfo.Setting) bool { return strings.EqualFold(later.Name, name) }):
		case slices.Contains(poolerSettings, name):
			sent = append(sent, s)
		default:
			deferred = append(deferred, s)
		}
	}
	return sent, deferred, nil
}
