package main

import (
	"strings"
	"testing"
)

func TestShop(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), "", &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"copied 10000 products", "14 found their teapot sold out", "revenue 97.50, orders [{placed 40} {shipped 10}]", "cancelled", "pool: 8 connections"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &out)
		}
	}
}
