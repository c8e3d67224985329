package types_test

import (
	"encoding/binary"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pglean/pglean/types"
)

// pg returns the built-in type of that name.
func pg(name string) *types.Type {
	for oid := range uint32(7000) {
		if t := types.Builtin(oid); t != nil && t.String() == name {
			return t
		}
	}
	panic("no built-in type " + name)
}

var equalValues = cmp.Options{
	cmpopts.EquateNaNs(),
	cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{}),
	cmp.Comparer(func(a, b *big.Int) bool { return a == b || a != nil && b != nil && a.Cmp(b) == 0 }),
	cmp.Comparer(func(a, b *big.Rat) bool { return a == b || a != nil && b != nil && a.Cmp(b) == 0 }),
	cmp.Comparer(func(a, b time.Time) bool { return a.Equal(b) && a.Format("-07:00:00") == b.Format("-07:00:00") }),
	cmp.Exporter(func(reflect.Type) bool { return true }),
}

func same(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, equalValues); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fails checks that err has each of the words.
func fails(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("no error; want one with %q", words)
		return
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error lacks %q: %v", word, err)
		}
	}
}

// dataRow builds the body of a DataRow from strings and nils.
func dataRow(values ...any) []byte {
	row := binary.BigEndian.AppendUint16(nil, uint16(len(values)))
	for _, v := range values {
		if s, ok := v.(string); ok {
			row = append(binary.BigEndian.AppendUint32(row, uint32(len(s))), s...)
		} else {
			row = append(row, 0xff, 0xff, 0xff, 0xff)
		}
	}
	return row
}

// columns reads a list such as "id int8, name text".
func columns(list string) (all []types.Column) {
	for item := range strings.SplitSeq(list, ", ") {
		name, typeName, _ := strings.Cut(item, " ")
		all = append(all, types.Column{Name: name, Type: pg(typeName)})
	}
	return all
}

// scanText decodes one row of text.
func scanText[T any](list string, values ...any) (v T, err error) {
	plan, err := types.PlanFor[T](types.NewColumns(columns(list), true))
	if err == nil {
		err = plan.Scan(dataRow(values...), &v)
	}
	return v, err
}

func utc(year int, month time.Month, day, hour, minute, second, micros int) time.Time {
	return time.Date(year, month, day, hour, minute, second, micros*1000, time.UTC)
}
