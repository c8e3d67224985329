package model

import (
	"fmt"

	"github.com/pglean/pglean/sqlstate"
)

// The tables named t differ in type, so a statement cached for the wrong one shows.
const schema = `drop schema if exists a, b, c cascade; create schema a; create schema b; create schema c;
	create table a.t as select 1::int8 v; create table b.t as select 1.5::float8 v; create table c.shape as select 1::int8 v;
	create table c.ledger (id serial, n int8 check (n >= 0)); create table c.once (n int unique initially deferred);
	create function c.hang() returns void language plpgsql as $$ begin raise notice 'hanging'; perform pg_sleep(60); end $$`

const (
	readLedger = "select coalesce(string_agg(n || ' ', '' order by id), '') from c.ledger"
	readShape  = "select v from c.shape"
	midnight   = "extract(epoch from timestamptz '1970-01-02')::int8" // Parse freezes it
	// Failures that have no SQLSTATE, or whose SQLSTATE the model does not predict.
	unencodable, cancelled, anyError = "unencodable", "cancelled", "any error"
)

var (
	midnights = map[string]int64{"UTC": 86400, "Asia/Tokyo": 54000, "Asia/Dubai": 72000}
	ones      = map[string]any{"bigint": int64(1), "integer": int64(1), "double precision": 1.5, "text": "1"}
)

// A setting has a value now, and one that a commit keeps.
type setting struct{ now, kept string }

// A state is all that a rollback restores.
type state struct {
	zone, path     setting
	temp, keptTemp string // the type of pg_temp.t, if it exists
	typeOfA        string
	ledger         string
	commitFails    bool
}

func (s *state) resetSession() {
	s.zone, s.path, s.temp, s.keptTemp = setting{"UTC", "UTC"}, setting{"a", "a"}, "", ""
}

func (s *state) typeOfT() string {
	if s.temp != "" {
		return s.temp
	}
	return map[string]string{"a": s.typeOfA, "b": "double precision"}[s.path.now]
}

type statement struct {
	sql    string
	args   []any
	fails  string            // always, in this way
	effect func(*run)        // on the model
	row    func(*run) any    // the value it must return, if that is read
	refuse func(*run) string // its SQLSTATE, if that depends on the state
}

var reads = []statement{
	{sql: "select " + midnight, row: func(r *run) any { return midnights[r.zone.now] }},
	{sql: "select v from t", row: func(r *run) any { return ones[r.typeOfT()] }},
	{sql: "select pg_typeof($1)::text from (select v = $1 from t) s", args: []any{nil}, row: func(r *run) any { return r.typeOfT() }},
	{sql: readShape, row: func(r *run) any { return ones[r.typeOfShape] }},
	{sql: readLedger, row: func(r *run) any { return r.ledger }},
	{sql: "select current_setting('TimeZone') || current_schema", row: func(r *run) any { return r.zone.now + r.path.now }},
	// The library's own few statements have short names.
	{sql: "select count(*) <= current_setting('model.cache')::int from pg_prepared_statements where length(name) > 8", row: func(*run) any { return true }},
}

var writes = []statement{
	{sql: "insert into c.ledger (n) values ($1)", args: []any{1}, effect: func(r *run) { r.ledger += "1 " }},
	{sql: "insert into c.ledger (n) values (" + midnight + ")", effect: func(r *run) { r.ledger += fmt.Sprint(midnights[r.zone.now], " ") }},
	{sql: "insert into c.ledger (n) select length(pg_typeof(v)::text) from t", effect: func(r *run) { r.ledger += fmt.Sprint(len(r.typeOfT()), " ") }},
}

var failures = []statement{
	{sql: "select from nowhere", fails: sqlstate.UndefinedTable},
	{sql: "select $1::int from nowhere", args: []any{1}, fails: sqlstate.UndefinedTable},
	{sql: "select 1 / $1::int", args: []any{0}, fails: sqlstate.DivisionByZero}, // at Bind, which plans it
	{sql: writes[0].sql, args: []any{-1}, fails: sqlstate.CheckViolation},
	{sql: writes[0].sql, args: []any{struct{}{}}, fails: unencodable},
	{sql: "select c.hang()", fails: cancelled},
	{sql: "insert into c.once values (1), (1)", effect: func(r *run) { r.commitFails = true }},
}

var discardAll = statement{sql: "discard all", effect: func(r *run) { r.resetSession(); r.prepared = false }}

var definitions = []statement{
	createTemp("text", "", "text"), createTemp("integer", "", "integer"), createTemp("text", "on commit drop", ""),
	{sql: "drop table if exists pg_temp.t", effect: func(r *run) { r.temp, r.keptTemp = "", "" }},
	{sql: "discard temp", effect: func(r *run) { r.temp, r.keptTemp = "", "" }},
	{sql: "alter table a.t alter v type integer", effect: func(r *run) { r.typeOfA = "integer" }},
	{sql: "alter table a.t alter v type bigint", effect: func(r *run) { r.typeOfA = "bigint" }},
	{sql: "deallocate all", effect: func(r *run) { r.prepared = false }},
	{sql: "prepare mine as select 1", effect: func(r *run) { r.prepared = true },
		refuse: func(r *run) string { return when(r.prepared, sqlstate.DuplicatePreparedStatement) }},
}

func createTemp(typ, option, kept string) statement {
	return statement{sql: fmt.Sprintf("create temp table t %s as select 1::%s v", option, typ),
		effect: func(r *run) { r.temp, r.keptTemp = typ, kept },
		refuse: func(r *run) string { return when(r.temp != "", sqlstate.DuplicateTable) }}
}

func (s *state) set(name, value string, local bool) {
	target := map[string]*setting{"TimeZone": &s.zone, "search_path": &s.path}[name]
	if target.now = value; !local {
		target.kept = value
	}
}

// settings returns each way to give name the value, and the way back.
func settings(name, value, initial string) []statement {
	to := func(value string, local bool) func(*run) { return func(r *run) { r.set(name, value, local) } }
	return []statement{
		{sql: fmt.Sprintf("set %s = '%s'", name, value), effect: to(value, false)},
		{sql: fmt.Sprintf("set local %s = '%s'", name, value), effect: to(value, true)},
		{sql: "select set_config($1, $2, $3)", args: []any{name, value, false}, effect: to(value, false)},
		{sql: "select set_config($1, $2, $3)", args: []any{name, value, true}, effect: to(value, true)},
		{sql: "reset " + name, effect: to(initial, false)},
	}
}
