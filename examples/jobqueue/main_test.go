package main

import (
	"strings"
	"testing"
)

func TestEachJobRunsOnce(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), "", &out); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{": send invoice ": 6, ": catch up\n": 1, "every job is done": 1} {
		if got := strings.Count(out.String(), text); got != want {
			t.Errorf("%q appears %d times, want %d, in:\n%s", text, got, want, &out)
		}
	}
}
