package conninfo

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

const redacted = "[redacted]"

// A Secret is a string that fmt, slog and the encoding packages do not show.
// Convert it to a string to read it.
type Secret string

// String returns a placeholder, or nothing for an empty secret.
func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return redacted
}

// Format writes String for every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalText returns String.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// shownSettings are known to hold no secret. Any other might.
var shownSettings = []string{"application_name", "search_path", "timezone", "datestyle", "role", "statement_timeout", "lock_timeout"}

var quoter = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// String returns the settings that differ from the defaults, as key=value
// pairs with no secrets.
func (c Config) String() string {
	var pairs []string
	add := func(name, value string) {
		if value == "" || strings.ContainsAny(value, spaces+`\'`) {
			value = "'" + quoter.Replace(value) + "'"
		}
		pairs = append(pairs, name+"="+value)
	}
	var names, addrs, ports []string
	for _, h := range c.Hosts {
		names, addrs, ports = append(names, h.Name), append(addrs, h.Addr), append(ports, strconv.Itoa(int(h.Port)))
	}
	add("host", strings.Join(names, ","))
	if strings.Join(addrs, "") != "" {
		add("hostaddr", strings.Join(addrs, ","))
	}
	add("port", strings.Join(ports, ","))
	for _, k := range keywords {
		if k.field == nil || k.text(&c) == k.text(&presets) {
			continue
		}
		// A certificate given as text may have its key beside it.
		if value := k.text(&c); k.secret() || strings.Contains(value, "-----BEGIN") {
			add(k.name, redacted)
		} else {
			add(k.name, value)
		}
	}
	for _, s := range c.Settings {
		if !slices.Contains(shownSettings, strings.ToLower(s.Name)) {
			s.Value = redacted
		}
		add(s.Name, s.Value)
	}
	return strings.Join(pairs, " ")
}

// Format writes String for every verb.
func (c Config) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, c.String()) }

// MarshalText returns String, which is what slog and encoding/json then show.
func (c Config) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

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
