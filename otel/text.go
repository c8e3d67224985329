package otel

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/conn"
)

// maxText is about the most SQL that a span carries, in bytes.
const maxText = 4 << 10

// commands are the only operation names, which keeps the metrics' series few.
var commands = strings.Fields(`SELECT INSERT UPDATE DELETE WITH MERGE BEGIN COMMIT ROLLBACK SAVEPOINT RELEASE COPY CALL DO
	VALUES TABLE SET RESET SHOW CREATE ALTER DROP TRUNCATE GRANT REVOKE LOCK NOTIFY EXPLAIN ANALYZE VACUUM REFRESH DECLARE FETCH`)

// operationName is the first word, or "" if that is no usual command.
func operationName(op pglean.Operation) string {
	if op.Kind == conn.KindBatch && len(op.Batch) > 1 {
		return "BATCH"
	}
	sql := op.SQL
	for {
		sql = strings.TrimLeft(sql, " \t\r\n(\uFEFF")
		n := commentLength(sql)
		if n == 0 {
			break
		}
		sql = sql[n:]
	}
	word := sql[:wordLength(sql)]
	if i := slices.IndexFunc(commands, func(command string) bool { return strings.EqualFold(command, word) }); i >= 0 {
		return commands[i]
	}
	return ""
}

// queryText gives a batch's statements with repeats left out.
func queryText(op pglean.Operation) string {
	if len(op.Batch) == 0 {
		return masked(op.SQL)
	}
	var text strings.Builder
	for i, sql := range op.Batch {
		if text.Len() < maxText && (i == 0 || sql != op.Batch[i-1]) {
			text.WriteString("; " + masked(sql))
		}
	}
	return text.String()[len("; "):]
}

var dollarQuote = regexp.MustCompile(`^\$([A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)

// masked puts ? for each literal and drops the comments. Programs that write
// values into their SQL would otherwise send them to the tracing system.
func masked(sql string) string {
	var out strings.Builder
	for sql != "" && out.Len() < maxText {
		n, shown := nextToken(sql)
		out.WriteString(shown[:min(len(shown), maxText)])
		sql = sql[n:]
	}
	return strings.ToValidUTF8(strings.TrimSpace(out.String()), "?")
}

// nextToken returns the length of what begins sql, and what to show for it.
func nextToken(sql string) (n int, shown string) {
	switch c := sql[0]; {
	case c == '\'':
		// Whether a backslash hides the quote depends on a setting and on what came
		// before, so nothing after one is safe to show.
		for strings.HasPrefix(sql[n:], "'") {
			if n = through(sql, n+1, "'"); strings.HasSuffix(sql[:n], `\'`) {
				n = len(sql)
			}
		}
		return n, "?"
	case c == '"':
		n = through(sql, 1, `"`)
		return n, sql[:n]
	case '0' <= c && c <= '9':
		for n = wordLength(sql); strings.HasPrefix(sql[n:], "."); {
			n += 1 + wordLength(sql[n+1:])
		}
		return n, "?"
	case c == '$':
		if quote := dollarQuote.FindString(sql); quote != "" {
			return through(sql, len(quote), quote), "?"
		}
		n = len(sql) - len(strings.TrimLeft(sql[1:], "0123456789"))
		return n, sql[:n]
	}
	if n = commentLength(sql); n > 0 {
		return n, " "
	}
	n = max(1, wordLength(sql))
	return n, sql[:n]
}

// through returns the offset past the first end at or after from, or len(sql).
func through(sql string, from int, end string) int {
	if i := strings.Index(sql[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(sql)
}

func wordLength(sql string) (n int) {
	for ; n < len(sql); n++ {
		c := sql[n]
		if letter := c|0x20 >= 'a' && c|0x20 <= 'z' || c >= 0x80; !letter && (c < '0' || c > '9') && c != '_' && c != '$' {
			break
		}
	}
	return n
}

func commentLength(sql string) (n int) {
	if strings.HasPrefix(sql, "--") {
		if n = strings.IndexAny(sql, "\r\n"); n < 0 {
			return len(sql)
		}
		return n
	}
	for depth := 0; n < len(sql); {
		switch {
		case strings.HasPrefix(sql[n:], "/*"):
			depth, n = depth+1, n+2
		case depth == 0:
			return n
		case strings.HasPrefix(sql[n:], "*/"):
			depth, n = depth-1, n+2
		default:
			n++
		}
	}
	return n
}
