package main

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pglean/pglean/types"
)

// benchCodec times one type both ways, each library with its own Go type for the
// value. pgtype gets a scan plan made once, as in pgx's rows, and Map.Encode, as in
// pgx's parameters. Both work in binary, but for JSON, where pgx asks for text.
func benchCodec[Ours, Theirs any](b *testing.B, name string, oid uint32, ours Ours, theirs Theirs) {
	m, t := pgtype.NewMap(), types.Builtin(oid)
	format := m.FormatCodeForOID(oid)
	src, err := m.Encode(oid, format, theirs, []byte{})
	if err != nil {
		b.Fatal(err)
	}
	buf := make([]byte, 0, 2*len(src)+64)
	run := func(name string, op func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := op(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}

	var ourArg, theirArg any = ours, theirs
	run(name+"/encode/client=pglean", func() error {
		_, _, _, err := types.AppendValue(buf, t, ourArg)
		return err
	})
	run(name+"/encode/client=pgx", func() error {
		_, err := m.Encode(oid, format, theirArg, buf)
		return err
	})

	// Decoding is timed on a row of eight such columns, its framing included.
	type eight struct{ A, B, C, D, E, F, G, H Ours }
	row, columns := []byte{0, 8}, make([]types.Column, 8)
	for i := range columns {
		columns[i] = types.Column{Name: string(rune('a' + i)), Type: t, Format: format}
		row = append(binary.BigEndian.AppendUint32(row, uint32(len(src))), src...)
	}
	plan, err := types.PlanFor[eight](types.NewColumns(columns, true))
	if err != nil {
		b.Fatal(err)
	}
	ourDst, theirDst := new(eight), new(Theirs)
	run(name+"/decode8/client=pglean", func() error { return plan.Scan(row, ourDst) })
	scan := m.PlanScan(oid, format, theirDst)
	var message pgproto3.DataRow
	run(name+"/decode8/client=pgx", func() error {
		if err := message.Decode(row); err != nil {
			return err
		}
		for _, value := range message.Values {
			if err := scan.Scan(value, theirDst); err != nil {
				return err
			}
		}
		return nil
	})
}

func benchSharedCodec[T any](b *testing.B, name string, oid uint32, v T) {
	benchCodec(b, name, oid, v, v)
}

func BenchmarkCodec(b *testing.B) {
	now := time.Date(2026, 3, 4, 5, 6, 7, 8000, time.UTC)
	numbers, words := make([]int64, 100), make([]string, 20)
	for i := range words {
		words[i] = fmt.Sprint("word number ", i)
	}
	type profile struct {
		Name  string   `json:"name"`
		Age   int      `json:"age"`
		Score float64  `json:"score"`
		Tags  []string `json:"tags"`
	}
	benchSharedCodec(b, "bool", pgtype.BoolOID, true)
	benchSharedCodec(b, "int2", pgtype.Int2OID, int16(1234))
	benchSharedCodec(b, "int4", pgtype.Int4OID, int32(123456))
	benchSharedCodec(b, "int8", pgtype.Int8OID, int64(123456789012))
	benchSharedCodec(b, "int8-pointer", pgtype.Int8OID, new(int64(123456789012)))
	benchSharedCodec(b, "float4", pgtype.Float4OID, float32(1.5))
	benchSharedCodec(b, "float8", pgtype.Float8OID, 1234.5678)
	benchSharedCodec(b, "text", pgtype.TextOID, "someone@example.com")
	benchSharedCodec(b, "bytea", pgtype.ByteaOID, make([]byte, 64))
	benchSharedCodec(b, "uuid", pgtype.UUIDOID, [16]byte{1, 2, 3})
	benchSharedCodec(b, "date", pgtype.DateOID, now)
	benchSharedCodec(b, "timestamp", pgtype.TimestampOID, now)
	benchSharedCodec(b, "timestamptz", pgtype.TimestamptzOID, now)
	benchSharedCodec(b, "time", pgtype.TimeOID, now)
	benchSharedCodec(b, "interval-duration", pgtype.IntervalOID, 90*time.Minute)
	benchSharedCodec(b, "numeric-float", pgtype.NumericOID, 12345.67)
	benchSharedCodec(b, "numeric-int", pgtype.NumericOID, int64(1234567))
	benchSharedCodec(b, "inet", pgtype.InetOID, netip.MustParsePrefix("192.0.2.1/24"))
	benchSharedCodec(b, "macaddr", pgtype.MacaddrOID, net.HardwareAddr{0, 1, 2, 3, 4, 5})
	benchSharedCodec(b, "int8-array", pgtype.Int8ArrayOID, numbers)
	benchSharedCodec(b, "text-array", pgtype.TextArrayOID, words)
	benchSharedCodec(b, "jsonb-struct", pgtype.JSONBOID, profile{"Ada", 36, 9.5, words[:3]})
	benchSharedCodec(b, "jsonb-map", pgtype.JSONBOID, map[string]any{"name": "Ada", "age": 36, "score": 9.5, "tags": words[:3]})
	benchCodec(b, "interval", pgtype.IntervalOID, types.Interval{Months: 1, Days: 2}, pgtype.Interval{Months: 1, Days: 2, Valid: true})
	benchCodec(b, "point", pgtype.PointOID, types.Point{X: 1, Y: 2}, pgtype.Point{P: pgtype.Vec2{X: 1, Y: 2}, Valid: true})
	benchCodec(b, "varbit", pgtype.VarbitOID, types.Bits{Bytes: []byte{1, 2}, Len: 16}, pgtype.Bits{Bytes: []byte{1, 2}, Len: 16, Valid: true})
	benchCodec(b, "int8range", pgtype.Int8rangeOID, types.Range[int64]{Lower: 1, Upper: 9},
		pgtype.Range[int64]{Lower: 1, Upper: 9, LowerType: pgtype.Inclusive, UpperType: pgtype.Exclusive, Valid: true})
}

// BenchmarkCodecRow has the eight columns of the point reads and of COPY.
func BenchmarkCodecRow(b *testing.B) {
	type record struct {
		ID          int64
		Name, Email string
		Age         int32
		Score       float64
		Active      bool
		Created     time.Time
		Key         [16]byte
	}
	var columns []types.Column
	for i, name := range []string{"id", "name", "email", "age", "score", "active", "created", "key"} {
		columns = append(columns, types.Column{Name: name, Type: types.Builtin([]uint32{20, 25, 25, 23, 701, 16, 1184, 2950}[i])})
	}
	v := record{ID: 1, Name: "Ada Lovelace", Email: "someone@example.com", Created: time.Now()}
	copyPlan, err := types.NewCopyPlan[record](columns, true, nil)
	mustSucceed(b, err)
	row, err := copyPlan.AppendRow(nil, &v)
	mustSucceed(b, err)
	described := types.NewColumns(columns, false)
	for name, op := range map[string]func() error{
		"copy": func() error {
			_, err := copyPlan.AppendRow(row[:0], &v)
			return err
		},
		"scan": func() error {
			plan, err := types.PlanFor[record](described)
			if err != nil {
				return err
			}
			return plan.Scan(row, &v)
		},
		"compile": func() error {
			_, err := types.PlanFor[record](types.NewColumns(columns, false))
			return err
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := op(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
