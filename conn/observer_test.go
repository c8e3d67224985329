package conn_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestObserverSeesEachOperationOnce(t *testing.T) {
	config, ctx := check.Config(t, pgtest.URL(t)+"&pool_size=1"), t.Context()
	var seen []string
	var logged strings.Builder
	config.Logger = slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	config.Observer = func(ctx context.Context, op pglean.Operation, run func(context.Context) (pglean.Tag, error)) {
		if op.SQL == "select 'skipped'" {
			return
		}
		_, _ = run(ctx)
		tag, err := run(ctx)
		seen = append(seen, fmt.Sprint(op.Kind, " ", op.SQL, " ", len(op.Batch), " ", tag.Rows, " ", err != nil))
	}
	db, err := pglean.OpenConfig(ctx, config)
	check.OK(t, err)
	check.Exec(t, db, "create table t\n(n int)")
	check.OK(t, db.Tx(ctx, func(tx *pglean.Tx) error {
		var b pglean.Batch
		b.Exec("insert into t values ($1)", 1)
		b.Exec("insert into t values ($1)", 2)
		check.Code(t, tx.Tx(ctx, func(tx *pglean.Tx) error { return check.Err(tx.Exec(ctx, "select $1::int", "secret")) }), "22P02")
		return errors.Join(b.Run(ctx, tx), check.Err(pglean.CopyFrom(ctx, tx, "t", slices.Values([]int{3}))))
	}))
	check.Says(t, check.Err(db.Exec(ctx, "select 'skipped'")), "without calling run")
	check.OK(t, db.Close())

	check.Equal(t, seen, []string{
		"statement create table t\n(n int) 0 0 false",
		"begin BEGIN 0 0 false",
		"begin SAVEPOINT 0 0 false",
		"statement select $1::int 0 0 true",
		"rollback ROLLBACK TO SAVEPOINT 0 0 false",
		"batch insert into t values ($1) 2 2 false",
		`copy COPY "t" FROM STDIN 0 1 false`,
		"commit COMMIT 0 0 false",
	})
	log := logged.String()
	if strings.Count(log, "duration=") != len(seen) || !strings.Contains(log, `sql="create table t" `) || strings.Contains(log, "secret") {
		t.Fatalf("the log is:\n%s", log)
	}
}
