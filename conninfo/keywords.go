package conninfo

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A keyword is a key that the client acts on, as opposed to a session setting.
type keyword struct {
	name, env string
	preset    string
	field     func(*Config) any // nil if Parse deals with the key by name, or it has no effect
	choices   []string
	unit      time.Duration // of a bare number; without one, only 0 may be bare
	least     int
}

var (
	tlsVersions      = []string{"", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"}
	protocolVersions = []string{"", "3.0", "3.2", "latest"}
)

var keywords = []keyword{
	{name: "host", env: "PGHOST"},
	{name: "hostaddr", env: "PGHOSTADDR"},
	{name: "port", env: "PGPORT"},
	{name: "user", env: "PGUSER", field: func(c *Config) any { return &c.User }},
	{name: "dbname", env: "PGDATABASE", field: func(c *Config) any { return &c.Database }},
	{name: "password", env: "PGPASSWORD", field: func(c *Config) any { return &c.Password }},
	{name: "passfile", env: "PGPASSFILE", field: func(c *Config) any { return &c.PassFile }},
	{name: "service"},
	{name: "servicefile"},

	{name: "options", env: "PGOPTIONS"},
	{name: "application_name", env: "PGAPPNAME"},
	{name: "fallback_application_name"},
	{name: "client_encoding", env: "PGCLIENTENCODING"},

	{name: "pool_size", preset: "8", least: 1, field: func(c *Config) any { return &c.PoolSize }},
	{name: "pool_min_size", preset: "-1", least: -1, field: func(c *Config) any { return &c.PoolMinSize }},
	{name: "pool_wait", preset: "5s", field: func(c *Config) any { return &c.PoolWait }},
	{name: "pool_max_lifetime", preset: "30m", field: func(c *Config) any { return &c.PoolMaxLifetime }},
	{name: "pool_max_idle_time", preset: "5m", field: func(c *Config) any { return &c.PoolMaxIdleTime }},
	{name: "pool_idle_check", preset: "60s", field: func(c *Config) any { return &c.PoolIdleCheck }},
	{name: "pool_reset", preset: "true", field: func(c *Config) any { return &c.PoolReset }},
	{name: "pool_share_reads", preset: "true", field: func(c *Config) any { return &c.PoolShareReads }},
	{name: "io_timeout", preset: DefaultIOTimeout.String(), field: func(c *Config) any { return &c.IOTimeout }},
	{name: "listen_keep_alive", preset: "10s", field: func(c *Config) any { return &c.ListenKeepAlive }},
	{name: "statement_cache", preset: "256", field: func(c *Config) any { return &c.StatementCache }},

	{name: "connect_timeout", env: "PGCONNECT_TIMEOUT", preset: "15s", unit: time.Second,
		field: func(c *Config) any { return &c.ConnectTimeout }},
	{name: "target_session_attrs", env: "PGTARGETSESSIONATTRS", preset: "any",
		choices: []string{"any", "read-write", "read-only", "primary", "standby", "prefer-standby"},
		field:   func(c *Config) any { return &c.TargetSessionAttrs }},
	{name: "load_balance_hosts", env: "PGLOADBALANCEHOSTS", preset: "disable", choices: []string{"disable", "random"},
		field: func(c *Config) any { return &c.LoadBalanceHosts }},
	{name: "min_protocol_version", env: "PGMINPROTOCOLVERSION", preset: "3.0", choices: protocolVersions,
		field: func(c *Config) any { return &c.MinProtocolVersion }},
	{name: "max_protocol_version", env: "PGMAXPROTOCOLVERSION", choices: protocolVersions,
		field: func(c *Config) any { return &c.MaxProtocolVersion }},
	{name: "keepalives", preset: "1", field: func(c *Config) any { return &c.KeepAlives }},
	{name: "keepalives_idle", unit: time.Second, field: func(c *Config) any { return &c.KeepAlivesIdle }},
	{name: "keepalives_interval", unit: time.Second, field: func(c *Config) any { return &c.KeepAlivesInterval }},
	{name: "keepalives_count", field: func(c *Config) any { return &c.KeepAlivesCount }},
	{name: "tcp_user_timeout", unit: time.Millisecond, field: func(c *Config) any { return &c.TCPUserTimeout }},
	{name: "requirepeer", env: "PGREQUIREPEER", field: func(c *Config) any { return &c.RequirePeer }},

	{name: "sslmode", env: "PGSSLMODE", preset: "prefer",
		choices: []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"},
		field:   func(c *Config) any { return &c.SSLMode }},
	{name: "sslnegotiation", env: "PGSSLNEGOTIATION", preset: "postgres", choices: []string{"postgres", "direct"},
		field: func(c *Config) any { return &c.SSLNegotiation }},
	{name: "sslrootcert", env: "PGSSLROOTCERT", field: func(c *Config) any { return &c.SSLRootCert }},
	{name: "sslcert", env: "PGSSLCERT", field: func(c *Config) any { return &c.SSLCert }},
	{name: "sslkey", env: "PGSSLKEY", field: func(c *Config) any { return &c.SSLKey }},
	{name: "sslpassword", field: func(c *Config) any { return &c.SSLPassword }},
	{name: "sslcertmode", env: "PGSSLCERTMODE", preset: "allow", choices: []string{"disable", "allow", "require"},
		field: func(c *Config) any { return &c.SSLCertMode }},
	{name: "sslcrl", env: "PGSSLCRL", field: func(c *Config) any { return &c.SSLCRL }},
	{name: "sslcrldir", env: "PGSSLCRLDIR", field: func(c *Config) any { return &c.SSLCRLDir }},
	{name: "sslsni", env: "PGSSLSNI", preset: "1", field: func(c *Config) any { return &c.SSLSNI }},
	{name: "ssl_min_protocol_version", env: "PGSSLMINPROTOCOLVERSION", preset: "TLSv1.2", choices: tlsVersions,
		field: func(c *Config) any { return &c.SSLMinProtocolVersion }},
	{name: "ssl_max_protocol_version", env: "PGSSLMAXPROTOCOLVERSION", choices: tlsVersions,
		field: func(c *Config) any { return &c.SSLMaxProtocolVersion }},
	{name: "sslkeylogfile", field: func(c *Config) any { return &c.SSLKeyLogFile }},

	{name: "require_auth", env: "PGREQUIREAUTH", field: func(c *Config) any { return &c.RequireAuth }},
	{name: "channel_binding", env: "PGCHANNELBINDING", preset: "prefer", choices: []string{"disable", "prefer", "require"},
		field: func(c *Config) any { return &c.ChannelBinding }},
	{name: "scram_max_iterations", preset: "1000000", field: func(c *Config) any { return &c.SCRAMMaxIterations }},
	{name: "scram_client_key", field: func(c *Config) any { return &c.SCRAMClientKey }},
	{name: "scram_server_key", field: func(c *Config) any { return &c.SCRAMServerKey }},
	{name: "oauth_issuer", field: func(c *Config) any { return &c.OAuthIssuer }},
	{name: "oauth_client_id", field: func(c *Config) any { return &c.OAuthClientID }},
	{name: "oauth_client_secret", field: func(c *Config) any { return &c.OAuthClientSecret }},
	{name: "oauth_scope", field: func(c *Config) any { return &c.OAuthScope }},

	// These are refused when they ask for something that pglean lacks.
	{name: "gssencmode", env: "PGGSSENCMODE"},
	{name: "gssdelegation", env: "PGGSSDELEGATION"},
	{name: "replication"},

	// These are pgx's and lib/pq's, and change another setting.
	{name: "default_query_exec_mode"},
	{name: "pool_min_idle_conns"},
	{name: "sslinline"},

	// These tune something that pglean lacks or does by itself.
	{name: "sslcompression"},
	{name: "gsslib"},
	{name: "krbsrvname"},
	{name: "krbspn"},
	{name: "oauth_ca_file"},
	{name: "description_cache_capacity"},
	{name: "pool_max_conn_lifetime_jitter"},
	{name: "pool_ping_timeout"},
	{name: "binary_parameters"},
	{name: "disable_prepared_binary_result"},
}

// aliases maps pgx's names to ours.
var aliases = map[string]string{
	"database":                 "dbname",
	"statement_cache_capacity": "statement_cache",
	"pool_max_conns":           "pool_size",
	"pool_min_conns":           "pool_min_size",
	"pool_max_conn_lifetime":   "pool_max_lifetime",
	"pool_max_conn_idle_time":  "pool_max_idle_time",
	"pool_health_check_period": "pool_idle_check",
}

func isKeyword(name string) bool {
	return aliases[name] != "" || name == "requiressl" ||
		slices.ContainsFunc(keywords, func(k keyword) bool { return k.name == name })
}

// presets has every keyword's default.
var presets = func() (c Config) {
	for _, k := range keywords {
		if k.preset != "" {
			if err := k.set(&c, k.preset); err != nil {
				panic(err)
			}
		}
	}
	return c
}()

// set parses value into k's field. Validate checks its range.
func (k *keyword) set(c *Config, value string) (err error) {
	switch field := k.field(c).(type) {
	case *string:
		*field = value
		if i := slices.IndexFunc(k.choices, func(s string) bool { return strings.EqualFold(s, value) }); i >= 0 {
			*field = k.choices[i]
		}
	case *Secret:
		*field = Secret(value)
	case *bool:
		*field, err = parseBool(value)
	case *int:
		*field, err = parseInt(value)
	case *time.Duration:
		*field, err = parseDuration(value, k.unit)
	}
	if err != nil {
		return fmt.Errorf("%s %w", k.name, err)
	}
	return nil
}

// text returns the value of k's field, secret or not.
func (k *keyword) text(c *Config) string {
	switch field := k.field(c).(type) {
	case *string:
		return *field
	case *Secret:
		return string(*field)
	case *bool:
		return strconv.FormatBool(*field)
	case *int:
		return strconv.Itoa(*field)
	default:
		return field.(*time.Duration).String()
	}
}

func (k *keyword) secret() bool {
	if k.field == nil {
		return false
	}
	_, ok := k.field(&presets).(*Secret)
	return ok
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "1", "t", "true", "on", "yes":
		return true, nil
	case "0", "f", "false", "off", "no":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func parseInt(s string) (int, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(s), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("must be a whole number, at most %d", math.MaxInt32)
	}
	return int(n), nil
}

func parseDuration(s string, unit time.Duration) (time.Duration, error) {
	if n, err := parseInt(s); err == nil && unit > 0 {
		return time.Duration(max(n, 0)) * unit, nil // libpq reads a negative number as 0
	}
	d, err := time.ParseDuration(strings.TrimSpace(s))
	if err != nil {
		return 0, errors.New("must be 0 or a duration with its unit, such as 500ms, 30s or 5m")
	}
	return d, nil
}
