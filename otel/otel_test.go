package otel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/semconv/v1.45.0/dbconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/otel"
	"github.com/pglean/pglean/sqldriver"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// A rig is an observed pool of two connections, and the SDK that hears of it.
type rig struct {
	db      *pglean.Pool
	config  *pglean.Config
	options otel.Options
	spans   *tracetest.SpanRecorder
	reader  *sdkmetric.ManualReader
}

func newRig(t *testing.T) *rig {
	r := &rig{config: check.Config(t, pgtest.URL(t)+"&pool_size=2&pool_wait=20ms"), spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	r.options = otel.Options{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader)),
	}
	var err error
	r.config.Observer, err = otel.NewObserver(r.options)
	check.OK(t, err)
	r.db, err = pglean.OpenConfig(t.Context(), r.config)
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, r.db.Close()) })
	return r
}

func asMap(attrs []attribute.KeyValue) map[string]any {
	m := map[string]any{}
	for _, attr := range attrs {
		m[string(attr.Key)] = attr.Value.AsInterface()
	}
	return m
}

// seen returns one attribute of each span.
func (r *rig) seen(key string) (values []any) {
	for _, span := range r.spans.Ended() {
		values = append(values, asMap(span.Attributes())[key])
	}
	return values
}

// collect returns each point by its metric's name and the given attributes'
// values. A histogram gives its count.
func (r *rig) collect(t *testing.T, keys ...attribute.Key) map[string]float64 {
	var all metricdata.ResourceMetrics
	check.OK(t, r.reader.Collect(t.Context(), &all))
	points := map[string]float64{}
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			add := func(attrs attribute.Set, value float64) {
				name := m.Name
				for _, key := range keys {
					if v, ok := attrs.Value(key); ok {
						name += " " + v.AsString()
					}
				}
				points[name] += value
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, p := range data.DataPoints {
					add(p.Attributes, float64(p.Value))
				}
			case metricdata.Sum[float64]:
				add(data.DataPoints[0].Attributes, data.DataPoints[0].Value)
			case metricdata.Gauge[float64]:
				add(data.DataPoints[0].Attributes, data.DataPoints[0].Value)
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					add(p.Attributes, float64(p.Count))
				}
			}
		}
	}
	return points
}

func TestSpan(t *testing.T) {
	r := newRig(t)
	ctx, parent := r.options.TracerProvider.Tracer("test").Start(t.Context(), "request")
	check.OK(t, check.Err(pglean.All[string](ctx, r.db, "select $1 union select 'inline'", "bound")))
	span := r.spans.Ended()[0]
	check.Equal(t, span.Name(), "SELECT "+r.config.Database)
	check.Equal(t, span.SpanKind(), trace.SpanKindClient)
	check.Equal(t, span.Parent().SpanID(), parent.SpanContext().SpanID())
	check.Equal(t, span.Status().Code, codes.Unset)
	check.Equal(t, asMap(span.Attributes()), map[string]any{
		"db.system.name": "postgresql", "db.namespace": r.config.Database, "db.operation.name": "SELECT",
		"server.address": r.config.Hosts[0].Name, "server.port": int64(r.config.Hosts[0].Port),
		"db.query.text": "select $1 union select ?", "db.response.returned_rows": int64(2),
	})
}

func TestEachOperationIsSeenOnce(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	check.OK(t, r.db.Tx(ctx, func(tx *pglean.Tx) error {
		check.Exec(t, tx, "create table t (n int)")
		var batch pglean.Batch
		batch.Exec("insert into t values ($1)", 1)
		batch.Exec("insert into t values ($1)", 2)
		batch.Exec("delete from t")
		return errors.Join(batch.Run(ctx, tx), check.Err(pglean.CopyFrom(ctx, tx, "t", slices.Values([]int{3}))))
	}))
	db := sqldriver.OpenDB(r.db)
	check.OK(t, errors.Join(db.QueryRow("select n from t").Scan(new(int)), db.Close()))
	check.Equal(t, r.seen("db.operation.name"), []any{"BEGIN", "CREATE", "BATCH", "COPY", "COMMIT", "SELECT"})
	check.Equal(t, r.seen("db.operation.batch.size"), []any{nil, nil, int64(3), nil, nil, nil})
	check.Equal(t, r.seen("db.query.text")[2], "insert into t values ($1); delete from t")
}

func TestFailures(t *testing.T) {
	r := newRig(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	check.Says(t, check.Err(r.db.Exec(t.Context(), "select $1::int", "secret")), "secret")
	check.Is(t, check.Err(r.db.Exec(cancelled, "select")), context.Canceled)
	check.Is(t, check.Err(pglean.One[int](t.Context(), r.db, "select 1 where false")), pglean.ErrNoRows)
	check.Says(t, check.Err(r.db.Exec(t.Context(), "select", 1)), "arguments")

	check.Equal(t, r.seen("error.type"), []any{"22P02", "context.Canceled", nil, "_OTHER"})
	check.Equal(t, r.seen("db.response.status_code"), []any{"22P02", nil, nil, nil})
	check.Equal(t, r.spans.Ended()[0].Status(), sdktrace.Status{Code: codes.Error, Description: "22P02"})
	if all := fmt.Sprint(tracetest.SpanStubsFromReadOnlySpans(r.spans.Ended())); strings.Contains(all, "secret") {
		t.Errorf("a parameter is in the spans: %s", all)
	}
	duration := dbconv.ClientOperationDuration{}.Name()
	check.Equal(t, r.collect(t, "error.type", "db.query.text"), map[string]float64{
		duration: 1, duration + " 22P02": 1, duration + " context.Canceled": 1, duration + " _OTHER": 1,
	})
}

func TestRecordPool(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	registration, err := otel.RecordPool(r.db, "main", r.options)
	check.OK(t, err)
	var points map[string]float64
	check.OK(t, r.db.Use(ctx, func(*pglean.Conn) error {
		return r.db.Use(ctx, func(*pglean.Conn) error {
			check.Is(t, r.db.Ping(ctx), pglean.ErrBusy)
			points = r.collect(t, "db.client.connection.pool.name", "db.client.connection.state")
			return nil
		})
	}))
	for _, name := range []string{"pglean.pool.wait_time main", "pglean.pool.longest_use main"} {
		check.Equal(t, points[name] > 0, true)
		delete(points, name)
	}
	count := dbconv.ClientConnectionCount{}.Name()
	check.Equal(t, points, map[string]float64{
		count + " main idle": 0, count + " main used": 2,
		dbconv.ClientConnectionLimit{}.Name() + " main":           2,
		dbconv.ClientConnectionPendingRequests{}.Name() + " main": 0,
		dbconv.ClientConnectionTimeouts{}.Name() + " main":        1,

		"pglean.pool.waits main": 1, "pglean.pool.opened main": 2, "pglean.pool.replaced main": 0, "pglean.pool.dial_errors main": 0,
		"pglean.pool.shared_reads main": 0, "pglean.pool.groups main": 0, "pglean.pool.stalls main": 0,
	})
	check.OK(t, registration.Unregister())
	check.Equal(t, len(r.collect(t)), 0)
}

func TestRecordRegistry(t *testing.T) {
	r, url := newRig(t), pgtest.URL(t)
	registry := pglean.NewRegistry(pglean.RegistryConfig{})
	defer func() { check.OK(t, registry.Close()) }()
	check.OK(t, check.Err(otel.RecordRegistry(registry, r.options)))
	for _, settings := range []string{"&pool_size=2", "&pool_size=3"} {
		check.OK(t, registry.Use(t.Context(), url+settings, func(*pglean.Conn) error { return nil }))
	}
	c := check.Config(t, url)
	name := fmt.Sprintf("db.client.connection.limit %s@%s/%s", c.User, pgtest.Shared(t).Addr(), c.Database)
	check.Equal(t, r.collect(t, "db.client.connection.pool.name")[name], 5)
}
