package conninfo

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strings"
)

// Parse reads a postgres:// URL or a string of key=value pairs. What the string
// leaves out comes from the service file, then the PG* variables, then the
// defaults. Password and certificate files are read later, at each connect.
func Parse(s string) (*Config, error) {
	c, err := parse(s)
	if err != nil {
		return nil, fmt.Errorf("pglean: %w", err)
	}
	return c, nil
}

func parse(s string) (*Config, error) {
	pairs, err := split(s)
	if err != nil {
		return nil, err
	}
	in := input{values: map[string]string{}, settings: map[string]Setting{}}
	slices.Reverse(pairs) // in a string, the last duplicate wins
	in.fill(pairs)
	var fromService []Setting
	if service := in.valueOrEnv("service", "PGSERVICE"); service != "" {
		if fromService, err = findService(service, in.valueOrEnv("servicefile", "PGSERVICEFILE")); err != nil {
			return nil, err
		}
		in.fill(fromService)
	}
	in.fill(environment())
	c, err := in.config()
	if err != nil && slices.ContainsFunc(fromService, decorated) {
		err = fmt.Errorf("%w (in a service file, quotes and a comment after a value are part of the value)", err)
	}
	return c, err
}

func decorated(s Setting) bool { return !isSecretKey(s.Name) && strings.ContainsAny(s.Value, `"'#;`) }

// An input gathers pairs from the sources, strongest first.
type input struct {
	values   map[string]string  // by keyword
	settings map[string]Setting // by lower-case name, as the server compares them
}

// fill adds the pairs whose keys have no value yet. An empty value counts.
func (in input) fill(pairs []Setting) {
	for _, p := range pairs {
		if p.Name == "requiressl" {
			mode := "require"
			if isOff(p.Value) {
				mode = "prefer"
			}
			p = Setting{"sslmode", mode}
		}
		if isKeyword(p.Name) {
			putNew(in.values, cmp.Or(aliases[p.Name], p.Name), p.Value)
		} else {
			putNew(in.settings, strings.ToLower(p.Name), p)
		}
	}
}

func putNew[V any](m map[string]V, key string, value V) {
	if _, ok := m[key]; !ok {
		m[key] = value
	}
}

func (in input) valueOrEnv(key, env string) string {
	if value, ok := in.values[key]; ok {
		return value
	}
	return os.Getenv(env)
}

func environment() (pairs []Setting) {
	add := func(name, env string) {
		if value := os.Getenv(env); value != "" {
			pairs = append(pairs, Setting{name, value})
		}
	}
	for _, k := range keywords {
		add(k.name, k.env)
	}
	add("requiressl", "PGREQUIRESSL")
	for name, env := range map[string]string{"DateStyle": "PGDATESTYLE", "TimeZone": "PGTZ", "geqo": "PGGEQO"} {
		if !strings.EqualFold(os.Getenv(env), "default") {
			add(name, env)
		}
	}
	return pairs
}

func isOff(value string) bool {
	on, err := parseBool(value)
	return value == "" || err == nil && !on
}

func (in input) config() (*Config, error) {
	if err := cmp.Or(in.refuseUnsupported(), in.translate()); err != nil {
		return nil, err
	}
	c := presets.Clone()
	c.given = make(map[string]bool, len(in.values)+len(in.settings))
	for _, k := range keywords {
		value, ok := in.values[k.name]
		// An empty value asks for the default, but must not quietly weaken a mode.
		if !ok || value == "" && (k.choices == nil || k.choices[0] == "") {
			continue
		}
		c.given[k.name] = true
		if k.field != nil {
			if err := k.set(c, value); err != nil {
				return nil, err
			}
		}
	}
	if c.SSLRootCert == "system" && !c.Given("sslmode") {
		c.SSLMode = "verify-full"
	}

	for _, s := range in.settings {
		c.Settings = append(c.Settings, s)
		c.given[s.Name] = true
	}
	if name := cmp.Or(in.values["application_name"], in.values["fallback_application_name"]); name != "" {
		c.Settings = append(c.Settings, Setting{"application_name", name})
	}
	if options := in.values["options"]; options != "" {
		c.Settings = append(c.Settings, Setting{"options", options})
	}
	slices.SortFunc(c.Settings, compareSettings)

	if c.User == "" {
		current, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("no user is given, and the system's is unknown: %w", err)
		}
		c.User = current.Username[strings.LastIndexByte(current.Username, '\\')+1:] // Windows puts the domain first
	}
	c.Database = cmp.Or(c.Database, c.User)
	var err error
	if c.Hosts, err = in.hosts(); err != nil {
		return nil, err
	}
	return c, c.validate()
}

func compareSettings(a, b Setting) int {
	return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
}

func (in input) refuseUnsupported() error {
	switch {
	case !slices.Contains([]string{"", "disable", "prefer"}, in.values["gssencmode"]):
		return errors.New("gssencmode must be disable or prefer: GSSAPI encryption is not supported")
	case !isOff(in.values["gssdelegation"]):
		return errors.New("gssdelegation is not supported")
	case !isOff(in.values["replication"]):
		return errors.New("replication connections are not supported")
	}
	return checkEncoding(in.values["client_encoding"])
}

func checkEncoding(name string) error {
	if !slices.Contains([]string{"", "utf8", "unicode", "auto"}, fold(strings.Trim(name, `'"`))) {
		return errors.New("client_encoding (or PGCLIENTENCODING) must be UTF8, as Go's strings are; the server converts from the database's encoding")
	}
	return nil
}

// translate turns what other drivers' keys ask for into our own.
func (in input) translate() error {
	switch in.values["default_query_exec_mode"] {
	case "", "cache_statement":
	case "cache_describe", "describe_exec", "exec", "simple_protocol":
		putNew(in.values, "statement_cache", "0")
	default:
		return errors.New("default_query_exec_mode must be cache_statement, cache_describe, describe_exec, exec or simple_protocol")
	}
	if n, err := parseInt(in.values["keepalives"]); err == nil && n != 0 {
		in.values["keepalives"] = "1"
	}
	if idle, ok := in.values["pool_min_idle_conns"]; ok {
		putNew(in.values, "pool_min_size", idle)
	}
	if !isOff(in.values["sslinline"]) {
		for _, key := range []string{"sslrootcert", "sslcert", "sslkey"} {
			if value := in.values[key]; value != "" && !strings.Contains(value, "-----BEGIN") {
				return fmt.Errorf("with sslinline, %s must be PEM text", key)
			}
		}
	}
	return nil
}

func (in input) hosts() ([]Host, error) {
	list := func(key string) []string {
		if in.values[key] == "" {
			return nil
		}
		return strings.Split(in.values[key], ",")
	}
	names, addrs, ports := list("host"), list("hostaddr"), list("port")
	hosts := make([]Host, max(len(names), len(addrs), 1))
	if names != nil && addrs != nil && len(names) != len(addrs) {
		return nil, fmt.Errorf("host lists %d names, but hostaddr lists %d addresses", len(names), len(addrs))
	}
	if len(ports) > 1 && len(ports) != len(hosts) {
		return nil, fmt.Errorf("port lists %d numbers for %d hosts; give one, or one for each", len(ports), len(hosts))
	}
	fallback := ""
	for i := range hosts {
		item := func(list []string) string {
			if list == nil {
				return ""
			}
			return strings.Trim(list[i%len(list)], spaces)
		}
		port, err := parseInt(cmp.Or(item(ports), "5432"))
		if err != nil || port < 1 || port > 65535 {
			return nil, errPort
		}
		hosts[i] = Host{Name: item(names), Addr: item(addrs), Port: uint16(port)}
		if hosts[i].Name == "" && hosts[i].Addr == "" {
			if fallback == "" {
				fallback = defaultHost()
			}
			hosts[i].Name = fallback
		}
	}
	return hosts, nil
}

var errPort = errors.New("port must be a number from 1 to 65535")

// defaultHost stands in for the socket directory that is compiled into libpq:
// Linux distributions use the first, and every other build the second.
func defaultHost() string {
	if runtime.GOOS == "windows" {
		return "localhost"
	}
	if _, err := os.Stat("/var/run/postgresql"); err == nil {
		return "/var/run/postgresql"
	}
	return "/tmp"
}
