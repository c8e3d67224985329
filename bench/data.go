package main

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// An account is the row that most cases read. Every value follows from the id,
// so a result can be checked without keeping a copy on the heap.
type account struct {
	ID      int64
	Name    string
	Email   string
	Age     int32
	Balance float64
	Active  bool
	Created time.Time
	Token   [16]byte
}

const (
	accountCount = 10_000
	firstCreated = 1_700_000_000 // Unix time

	commonSchema = `
create table public.accounts (id int8 primary key, name text, email text, age int4,
	balance float8, active bool, created timestamptz, token uuid);
insert into accounts select i, 'user ' || i, 'user' || i || '@example.com', i % 90,
	i / 4.0, i % 2 = 0, to_timestamp(1700000000 + i), lpad(to_hex(i), 32, '0')::uuid
from generate_series(1, 10000) i;
`
	selectAccounts = "select id, name, email, age, balance, active, created, token from accounts"
	selectAccount  = selectAccounts + " where id = $1"

	counterSchema = `create table counters (id int8 primary key, n int8) with (fillfactor = 50);
insert into counters select i, 0 from generate_series(1, 10000) i`
	bumpCounter = "update counters set n = n + 1 where id = $1"
	sumCounters = "select sum(n)::int8 from counters"
)

var accountColumns = []string{"id", "name", "email", "age", "balance", "active", "created", "token"}

func (c *caller) someID() int64 { return 1 + c.random.Int64N(accountCount) }

// accountNumbers returns an account without its strings.
func accountNumbers(id int64) account {
	a := account{ID: id, Age: int32(id % 90), Balance: float64(id) / 4, Active: id%2 == 0, Created: time.Unix(firstCreated+id, 0)}
	binary.BigEndian.PutUint64(a.Token[8:], uint64(id))
	return a
}

func newAccount(id int64) account {
	a := accountNumbers(id)
	a.Name, a.Email = fmt.Sprint("user ", id), fmt.Sprint("user", id, "@example.com")
	return a
}

// check does not allocate, so that it adds little to either side.
func (a *account) check(id int64) error {
	want := accountNumbers(id)
	if a.ID != id || a.Age != want.Age || a.Balance != want.Balance || a.Active != want.Active ||
		a.Token != want.Token || !a.Created.Equal(want.Created) ||
		!spells(a.Name, "user ", id, "") || !spells(a.Email, "user", id, "@example.com") {
		return wrong(*a, newAccount(id))
	}
	return nil
}

// spells reports whether s is prefix, n and suffix.
func spells(s, prefix string, n int64, suffix string) bool {
	s, hasPrefix := strings.CutPrefix(s, prefix)
	s, hasSuffix := strings.CutSuffix(s, suffix)
	got, err := strconv.ParseInt(s, 10, 64)
	return hasPrefix && hasSuffix && err == nil && got == n
}

// checkRows checks the number of rows, and every 64th from a random start, whose
// ids count from 1. Checking each would cost as much as decoding it.
func checkRows[T any](c *caller, rows []T, count int, check func(*T, int64) error) error {
	const step = 64
	if len(rows) != count {
		return fmt.Errorf("got %d rows, want %d", len(rows), count)
	}
	for i := c.random.IntN(min(step, count)); i < count; i += step {
		if err := check(&rows[i], int64(i+1)); err != nil {
			return err
		}
	}
	return nil
}

func wrong(got, want any) error { return fmt.Errorf("got %v, want %v", got, want) }

func equal[T comparable](got, want T) error {
	if got != want {
		return wrong(got, want)
	}
	return nil
}
