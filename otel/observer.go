// Package otel reports pglean's operations and pools to OpenTelemetry, by its
// semantic conventions for database clients.
package otel

import (
	"context"
	"errors"
	"strings"
	"time"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/sqlstate"
)

const scope = "github.com/pglean/pglean/otel"

// Options says where telemetry goes. The zero value uses the global providers.
type Options struct {
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
}

func (o Options) tracer() trace.Tracer {
	if o.TracerProvider == nil {
		o.TracerProvider = global.GetTracerProvider()
	}
	return o.TracerProvider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))
}

func (o Options) meter() metric.Meter {
	if o.MeterProvider == nil {
		o.MeterProvider = global.GetMeterProvider()
	}
	return o.MeterProvider.Meter(scope, metric.WithSchemaURL(semconv.SchemaURL))
}

// NewObserver returns an Observer that gives each operation a client span and a
// point in db.client.operation.duration. It records no parameter, no literal of
// the SQL and no error's text, since the server's can quote a value.
func NewObserver(options Options) (pglean.Observer, error) {
	duration, err := options.meter().Float64Histogram("db.client.operation.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of database client operations."),
		metric.WithExplicitBucketBoundaries(0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10))
	if err != nil {
		return nil, err
	}
	return observer{options.tracer(), duration}.observe, nil
}

type observer struct {
	tracer   trace.Tracer
	duration metric.Float64Histogram
}

func (o observer) observe(ctx context.Context, op pglean.Operation, run func(context.Context) (pglean.Tag, error)) {
	attrs := append(make([]attribute.KeyValue, 0, 7), semconv.DBSystemNamePostgreSQL,
		semconv.DBNamespace(op.Database), semconv.ServerAddress(op.Host), semconv.ServerPort(int(op.Port)))
	name := operationName(op)
	if name != "" {
		attrs = append(attrs, semconv.DBOperationName(name))
	}
	ctx, span := o.tracer.Start(ctx, strings.TrimSpace(name+" "+op.Database), trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attrs...))
	defer span.End()
	if span.IsRecording() {
		span.SetAttributes(semconv.DBQueryText(queryText(op)))
		if len(op.Batch) > 1 {
			span.SetAttributes(semconv.DBOperationBatchSize(len(op.Batch)))
		}
	}

	start := time.Now()
	tag, err := run(ctx)
	elapsed := time.Since(start)

	if err != nil && !errors.Is(err, pglean.ErrNoRows) {
		kind := errorType(err)
		failure := []attribute.KeyValue{semconv.ErrorTypeKey.String(kind)}
		if code := sqlstate.Of(err); code != "" {
			failure = append(failure, semconv.DBResponseStatusCode(code))
		}
		span.SetAttributes(failure...)
		span.SetStatus(codes.Error, kind)
		attrs = append(attrs, failure...)
	} else if tag.Command == "SELECT" && op.Kind == conn.KindStatement {
		span.SetAttributes(semconv.DBResponseReturnedRows(int(tag.Rows)))
	}
	o.duration.Record(ctx, elapsed.Seconds(), metric.WithAttributes(attrs...))
}

// errorTypes is in order of precedence.
var errorTypes = []struct {
	err  error
	name string
}{
	{context.Canceled, "context.Canceled"},
	{context.DeadlineExceeded, "context.DeadlineExceeded"},
	{pglean.ErrTimeout, "pglean.ErrTimeout"},
	{pglean.ErrOutcomeUnknown, "pglean.ErrOutcomeUnknown"},
	{pglean.ErrBusy, "pglean.ErrBusy"},
	{pglean.ErrClosed, "pglean.ErrClosed"},
	{pglean.ErrRolledBack, "pglean.ErrRolledBack"},
	{pglean.ErrTooManyRows, "pglean.ErrTooManyRows"},
}

func errorType(err error) string {
	if code := sqlstate.Of(err); code != "" {
		return code
	}
	for _, known := range errorTypes {
		if errors.Is(err, known.err) {
			return known.name
		}
	}
	return semconv.ErrorTypeOther.Value.AsString()
}
