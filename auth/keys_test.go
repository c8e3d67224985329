package auth

import (
	"bytes"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"math"
	"strings"
	"testing"
)

func TestSaltPasswordIsPBKDF2(t *testing.T) {
	salt := []byte("sixteen bytes ok")
	for _, size := range []int{1, 31, 63, 64, 65, 300} {
		for _, iterations := range []int{1, 2, 1025} {
			password := strings.Repeat("abcdefg", 50)[:size]
			want, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
			if err != nil {
				t.Fatal(err)
			}
			got, err := saltPassword(t.Context(), []byte(password), salt, iterations)
			if err != nil || !bytes.Equal(got, want) {
				t.Errorf("%d bytes, %d iterations: got %x, %v; want %x", size, iterations, got, err, want)
			}
		}
	}
}

func TestDerivingStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := deriveKeys(ctx, "pw", []byte("salt"), math.MaxInt32); !errors.Is(err, context.Canceled) {
		t.Errorf("deriving: %v", err)
	}
	busy := NewKeyCache()
	busy.turn <- struct{}{}
	if _, err := busy.keys(ctx, "pw", []byte("salt"), 1); !errors.Is(err, context.Canceled) {
		t.Errorf("waiting for another's turn: %v", err)
	}
}

func TestKeyCache(t *testing.T) {
	c := NewKeyCache()
	get := func(password, salt string, iterations int) *Keys {
		keys, err := c.keys(t.Context(), password, []byte(salt), iterations)
		if err != nil {
			t.Fatal(err)
		}
		return keys
	}
	first := get("pw", "salt", 2)
	for _, other := range []*Keys{get("pw2", "salt", 2), get("pw", "salt2", 2), get("pw", "salt", 3)} {
		if *other == *first {
			t.Error("different inputs gave the same keys")
		}
	}
	if get("pw", "salt", 2) != first {
		t.Error("the keys were derived again")
	}
}

func BenchmarkSaltPassword(b *testing.B) {
	salt := []byte("sixteen bytes ok")
	b.Run("pglean", func(b *testing.B) {
		for b.Loop() {
			_, _ = saltPassword(b.Context(), []byte("password"), salt, 4096)
		}
	})
	b.Run("stdlib", func(b *testing.B) {
		for b.Loop() {
			_, _ = pbkdf2.Key(sha256.New, "password", salt, 4096, sha256.Size)
		}
	})
}
