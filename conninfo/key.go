package conninfo

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// Key returns a digest that is equal for equivalent configs, and differs with
// any credential or setting. Callbacks and TLSConfig count by identity, so a key
// means something only while its config is still reachable.
func (c *Config) Key() [32]byte {
	b := make([]byte, 0, 1024)
	number := func(n int) { b = binary.AppendVarint(b, int64(n)) }
	text := func(s string) {
		number(len(s))
		b = append(b, s...)
	}
	number(len(c.Hosts))
	for _, h := range c.Hosts {
		text(h.Name)
		text(h.Addr)
		number(int(h.Port))
	}
	plain := *c
	if plain.PoolMinSize < 0 {
		plain.PoolMinSize = plain.PoolSize
	}
	for _, k := range keywords {
		if k.field != nil {
			text(k.text(&plain))
		}
	}
	text(strconv.FormatBool(c.Given("statement_cache"))) // behind a pooler, giving it changes behaviour
	for _, address := range []uintptr{identity(c.DialFunc), identity(c.PasswordFunc), identity(c.OAuthTokenFunc), identity(c.TLSConfig)} {
		number(int(address))
	}
	for _, s := range slices.SortedStableFunc(slices.Values(c.Settings), compareSettings) {
		text(strings.ToLower(s.Name))
		text(s.Value)
	}
	return sha256.Sum256(b)
}

// identity returns the address in a pointer or a func. For a func, reflect gives
// that of the code, which two tenants' closures would share.
func identity[T any](v T) uintptr { return *(*uintptr)(unsafe.Pointer(&v)) }
