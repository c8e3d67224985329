package pool_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

// A logBook keeps the level and message of each line.
type logBook struct {
	slog.Handler
	lines sync.Map
}

func (b *logBook) Enabled(context.Context, slog.Level) bool { return true }

func (b *logBook) Handle(_ context.Context, r slog.Record) error {
	b.lines.Store(r.Level.String()+" "+r.Message, true)
	return nil
}

func (b *logBook) await(t *testing.T, line string) {
	t.Helper()
	check.Eventually(t, "the log says "+line, func() bool {
		_, ok := b.lines.Load(line)
		return ok
	})
}

func TestTroubleIsLogged(t *testing.T) {
	proxy, book := faultproxy.New(t, pgtest.URL(t)), &logBook{Handler: slog.DiscardHandler}
	config := check.Config(t, proxy.URL()+"&pool_size=1&pool_wait=50ms&pool_idle_check=20ms")
	config.Logger = slog.New(book)
	db, err := pglean.OpenConfig(t.Context(), config)
	check.OK(t, err)
	defer func() { check.OK(t, db.Close()) }()

	proxy.Refuse(true)
	proxy.Cut()
	book.await(t, "WARN pglean: replacing a connection")
	book.await(t, "WARN pglean: cannot connect")
	check.Is(t, db.Ping(t.Context()), pglean.ErrBusy)
	book.await(t, "WARN pglean: slow wait for a connection")
	proxy.Refuse(false)
	book.await(t, "INFO pglean: connected again")
}

func TestARegistrysObserverSeesEveryTenant(t *testing.T) {
	var seen []string
	url, r := pgtest.URL(t), newRegistry(t, pglean.RegistryConfig{
		Observer: func(ctx context.Context, op pglean.Operation, run func(context.Context) (pglean.Tag, error)) {
			tag, _ := run(ctx)
			seen = append(seen, fmt.Sprint(op.Kind, " ", tag))
		},
	})
	check.OK(t, errors.Join(askTenant(t.Context(), r, url, 1), askTenant(t.Context(), r, url, 2)))
	check.Equal(t, seen, []string{"statement SELECT 1", "statement SELECT 1"})
}
