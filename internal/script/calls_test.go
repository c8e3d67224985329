package script

import "testing"

func TestCalls(t *testing.T) {
	for sql, want := range map[string]bool{
		"select 1": false,
		"select count(*) from t where id = any($1) and (a or b)":  false,
		`insert into app."T" (a, b) values ($1, now())`:           false,
		"insert into t(a) values ('f(x)') on conflict (a) -- g()": false,
		"insert into t values (f())":                              true,
		"insert into t select app.f (1)":                          true,
		`update t set a = "F"/* */(1)`:                            true,
		"call p()":                                                true,
		"DO $$ begin end $$":                                      true,
	} {
		if got := Calls(sql); got != want {
			t.Errorf("Calls(%q) = %v", sql, got)
		}
	}
}
