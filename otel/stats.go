package otel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/pglean/pglean"
)

// counts are the whole numbers of Stats, apart from the connections by state.
// What the conventions have no name for goes under "pglean".
var counts = []struct {
	name, unit, description string
	falls                   bool // it is a level, not a running total
	read                    func(*pglean.Stats) int64
}{
	{"db.client.connection.limit", "{connection}", "The most connections that may be open.", true, func(s *pglean.Stats) int64 { return int64(s.MaxSize) }},
	{"db.client.connection.pending_requests", "{request}", "Callers waiting for a connection.", true, func(s *pglean.Stats) int64 { return int64(s.Waiting) }},
	{"db.client.connection.timeouts", "{timeout}", "Waits that ended in ErrBusy.", false, func(s *pglean.Stats) int64 { return s.Busy }},
	{"pglean.pool.waits", "{wait}", "Calls that had to wait for a connection.", false, func(s *pglean.Stats) int64 { return s.Waits }},
	{"pglean.pool.opened", "{connection}", "Connections added to the pool.", false, func(s *pglean.Stats) int64 { return s.Opened }},
	{"pglean.pool.replaced", "{connection}", "Connections given up as dead, unclean or too old.", false, func(s *pglean.Stats) int64 { return s.Replaced }},
	{"pglean.pool.dial_errors", "{error}", "Failed attempts to connect.", false, func(s *pglean.Stats) int64 { return s.DialErrors }},
	{"pglean.pool.shared_reads", "{read}", "Reads answered in a shared round trip.", false, func(s *pglean.Stats) int64 { return s.SharedReads }},
	{"pglean.pool.groups", "{group}", "Shared round trips.", false, func(s *pglean.Stats) int64 { return s.Groups }},
	{"pglean.pool.stalls", "{group}", "Shared round trips that took too long.", false, func(s *pglean.Stats) int64 { return s.Stalls }},
}

// RecordPool reports pool's Stats whenever metrics are collected, until the
// registration is ended. name must be unique among the program's pools.
func RecordPool(pool *pglean.Pool, name string, options Options) (metric.Registration, error) {
	return record(options.meter(), func(report func(string, *pglean.Stats)) {
		report(name, new(pool.Stats()))
	})
}

// RecordRegistry is [RecordPool] for each pool that registry holds at the time,
// named user@host:port/database. Pools that share a name are added up.
func RecordRegistry(registry *pglean.Registry, options Options) (metric.Registration, error) {
	return record(options.meter(), func(report func(string, *pglean.Stats)) {
		for _, tenant := range registry.Stats().Pools {
			report(fmt.Sprintf("%s@%s/%s", tenant.User, net.JoinHostPort(tenant.Host, strconv.Itoa(int(tenant.Port))), tenant.Database), &tenant.Stats)
		}
	})
}

func record(meter metric.Meter, eachPool func(report func(name string, stats *pglean.Stats))) (metric.Registration, error) {
	connections, countErr := meter.Int64ObservableUpDownCounter("db.client.connection.count",
		metric.WithUnit("{connection}"), metric.WithDescription("Open connections, idle or used."))
	waitTime, waitErr := meter.Float64ObservableCounter("pglean.pool.wait_time",
		metric.WithUnit("s"), metric.WithDescription("The total time that callers waited for a connection."))
	longestUse, useErr := meter.Float64ObservableGauge("pglean.pool.longest_use",
		metric.WithUnit("s"), metric.WithDescription("How long the oldest current borrower has had its connection."))
	err := errors.Join(countErr, waitErr, useErr)

	all, counters := []metric.Observable{connections, waitTime, longestUse}, make([]metric.Int64Observable, len(counts))
	for i := 0; err == nil && i < len(counts); i++ {
		unit, description := metric.WithUnit(counts[i].unit), metric.WithDescription(counts[i].description)
		if counts[i].falls {
			counters[i], err = meter.Int64ObservableUpDownCounter(counts[i].name, unit, description)
		} else {
			counters[i], err = meter.Int64ObservableCounter(counts[i].name, unit, description)
		}
		all = append(all, counters[i])
	}
	if err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		eachPool(func(name string, stats *pglean.Stats) {
			pool := semconv.DBClientConnectionPoolName(name)
			o.ObserveInt64(connections, int64(stats.Idle), metric.WithAttributes(pool, semconv.DBClientConnectionStateIdle))
			o.ObserveInt64(connections, int64(stats.InUse), metric.WithAttributes(pool, semconv.DBClientConnectionStateUsed))
			named := metric.WithAttributeSet(attribute.NewSet(pool))
			o.ObserveFloat64(waitTime, stats.WaitTime.Seconds(), named)
			o.ObserveFloat64(longestUse, stats.LongestUse.Seconds(), named)
			for i, counter := range counters {
				o.ObserveInt64(counter, counts[i].read(stats), named)
			}
		})
		return nil
	}, all...)
}
