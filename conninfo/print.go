package conninfo

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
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
