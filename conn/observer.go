package conn

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/pglean/pglean/sqlstate"
)

// An Observer is handed each operation and runs it, so that it can put a span
// or a count around it. It must call run before it returns, on the goroutine
// that called it, with ctx or a context derived from it. The caller gets run's
// outcome whatever the Observer does with it. Retries happen inside run, so an
// operation is seen once. Parameter values are never shown.
type Observer func(ctx context.Context, op Operation, run func(context.Context) (Tag, error))

// An Operation is what an [Observer] is about to run.
type Operation struct {
	Kind OperationKind
	// SQL is the statement's text. For a batch it is the first statement's.
	SQL string
	// Batch is the text of each statement in a batch.
	Batch []string

	// Database, Host and Port are from the configuration; the host is its first.
	Database string
	Host     string
	Port     uint16
}

// An OperationKind tells operations apart.
type OperationKind string

// The kinds of operation.
const (
	KindStatement OperationKind = "statement"
	KindBatch     OperationKind = "batch"
	KindCopy      OperationKind = "copy"
	// KindBegin, for BEGIN and SAVEPOINT, takes no time of its own: they travel
	// with the next statement.
	KindBegin    OperationKind = "begin"
	KindCommit   OperationKind = "commit"
	KindRollback OperationKind = "rollback"
)

var errNotRun = errors.New("pglean: the Observer returned without calling run")

// Observed reports whether operations must go through [Connector.Observe].
func (c *Connector) Observed(ctx context.Context) bool {
	return c.config.Observer != nil || c.config.Log().Enabled(ctx, slog.LevelDebug)
}

// Observe calls run exactly once, through the Observer, and logs it.
func (c *Connector) Observe(ctx context.Context, op Operation, run func(context.Context) (Tag, error)) (Tag, error) {
	if log := c.config.Log(); log.Enabled(ctx, slog.LevelDebug) {
		run = logged(log, op.Kind, op.SQL, run)
	}
	if c.config.Observer == nil {
		return run(ctx)
	}
	host := c.config.Hosts[0]
	op.Database, op.Host, op.Port = c.config.Database, host.Name, host.Port
	outcome := struct {
		ran bool
		tag Tag
		err error
	}{err: errNotRun}
	c.config.Observer(ctx, op, func(ctx context.Context) (Tag, error) {
		if !outcome.ran {
			outcome.ran = true
			outcome.tag, outcome.err = run(ctx)
		}
		return outcome.tag, outcome.err
	})
	return outcome.tag, outcome.err
}

func logged(log *slog.Logger, kind OperationKind, sql string, run func(context.Context) (Tag, error)) func(context.Context) (Tag, error) {
	return func(ctx context.Context) (Tag, error) {
		start := time.Now()
		tag, err := run(ctx)
		// The error's text stays out: the server's can quote a parameter.
		attrs := []slog.Attr{slog.String("sql", firstLine(sql)), slog.Duration("duration", time.Since(start)), slog.Int64("rows", tag.Rows)}
		if err != nil {
			attrs = append(attrs, slog.Bool("failed", true), slog.String("sqlstate", sqlstate.Of(err)))
		}
		log.LogAttrs(ctx, slog.LevelDebug, "pglean: "+string(kind), attrs...)
		return tag, err
	}
}
