package conninfo

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

// isolate gives the test an empty home, which also serves as the system's folder.
func isolate(t *testing.T) (home string) {
	home = t.TempDir()
	for _, name := range []string{"HOME", "AppData", "PGSYSCONFDIR"} {
		t.Setenv(name, home)
	}
	return home
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustParse(t *testing.T, s string) *Config {
	t.Helper()
	c, err := Parse(s)
	if err != nil {
		t.Fatalf("Parse(%q): %v", s, err)
	}
	return c
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("err = %v, want %q in it", err, want)
	}
}

var ignoreGiven = cmp.FilterPath(func(p cmp.Path) bool { return p.Last().String() == ".given" }, cmp.Ignore())

func TestDefaults(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	name := filepath.Base(me.Username)
	want := &Config{
		Hosts: []Host{{Name: defaultHost(), Port: 5432}}, User: name, Database: name,
		PoolSize: 8, PoolMinSize: -1, PoolWait: 5 * time.Second, PoolMaxLifetime: 30 * time.Minute,
		PoolMaxIdleTime: 5 * time.Minute, PoolIdleCheck: time.Minute, PoolReset: true, PoolShareReads: true,
		IOTimeout: 30 * time.Second, ConnectTimeout: 15 * time.Second, ListenKeepAlive: 10 * time.Second, StatementCache: 256,
		TargetSessionAttrs: "any", LoadBalanceHosts: "disable", MinProtocolVersion: "3.0", KeepAlives: true,
		SSLMode: "prefer", SSLNegotiation: "postgres", SSLCertMode: "allow", SSLSNI: true, SSLMinProtocolVersion: "TLSv1.2",
		ChannelBinding: "prefer", SCRAMMaxIterations: 1_000_000,
	}
	for _, s := range []string{"", " \n", "postgres://", "postgresql:///?", "host='' port='' pool_size=''"} {
		if diff := cmp.Diff(want, mustParse(t, s), ignoreGiven); diff != "" {
			t.Errorf("%q (-want +got):\n%s", s, diff)
		}
	}
}

func TestParse(t *testing.T) {
	const base, baseURL = "host=h user=u dbname=d ", "postgres://u@h/d?"
	password := func(s Secret) func(*Config) { return func(c *Config) { c.Password = s } }
	hosts := func(h ...Host) func(*Config) { return func(c *Config) { c.Hosts = h } }
	settings := func(s ...Setting) func(*Config) { return func(c *Config) { c.Settings = s } }
	same := func(*Config) {}
	for s, edit := range map[string]func(*Config){
		"\uFEFF postgresql://u@h:5432/d\r\n":                   same,
		"\thost = h\r\nuser= u\n\ndbname ='d'\n":               same,
		"host=x user=u database=d host=h":                      same,
		"postgres://x@y:1/z?host=h&port=5432&user=u&dbname=d&": same,
		base + "client_encoding=utf-8 gssencmode=disable replication=off sslcompression=1 application_name=''":    same,
		base + "keepalives=2 binary_parameters=yes description_cache_capacity=9 pool_max_conn_lifetime_jitter=1s": same,

		base + `password='a \'b\' \\'`:    password(`a 'b' \`),
		base + `password=a\ b'c`:          password("a b'c"),
		base + "password= YWJj==":         password("YWJj=="),
		base + "password=''":              password(""),
		"postgres://u:a#b+c?d:e@h/d":      password("a#b+c?d:e"),
		"postgres://u:a%40b%2F%25%20@h/d": password("a@b/% "),
		baseURL + "password=a@b":          password("a@b"),

		"postgres://u@a,b:5433,[::1]:7/d":         hosts(Host{"a", "", 5432}, Host{"b", "", 5433}, Host{"::1", "", 7}),
		"postgres://u@%2Fsockets:6000/d":          hosts(Host{"/sockets", "", 6000}),
		"postgres://u@/d?host=@abstract":          hosts(Host{"@abstract", "", 5432}),
		base + "host='a, b' port=6000":            hosts(Host{"a", "", 6000}, Host{"b", "", 6000}),
		base + "host=a, hostaddr=,127.0.0.2":      hosts(Host{"a", "", 5432}, Host{"", "127.0.0.2", 5432}),
		"postgres://h:5432/d?user=u@x":            func(c *Config) { c.User = "u@x" },
		baseURL + "ssl=true":                      func(c *Config) { c.SSLMode = "require" },
		base + "requiressl=1":                     func(c *Config) { c.SSLMode = "require" },
		base + "sslrootcert=system":               func(c *Config) { c.SSLRootCert, c.SSLMode = "system", "verify-full" },
		base + "ssl_min_protocol_version=tlsv1.3": func(c *Config) { c.SSLMinProtocolVersion = "TLSv1.3" },
		base + "default_query_exec_mode=exec":     func(c *Config) { c.StatementCache = 0 },
		base + "pool_min_idle_conns=2":            func(c *Config) { c.PoolMinSize = 2 },

		baseURL + "search_path=a,b&TimeZone=UTC&app.key=a+b":    settings(Setting{"app.key", "a+b"}, Setting{"search_path", "a,b"}, Setting{"TimeZone", "UTC"}),
		base + "timezone=a TimeZone=b search_path=''":           settings(Setting{"search_path", ""}, Setting{"TimeZone", "b"}),
		base + "fallback_application_name=f":                    settings(Setting{"application_name", "f"}),
		base + "fallback_application_name=f application_name=a": settings(Setting{"application_name", "a"}),
		baseURL + "options=-c%20app.password%3Dx":               settings(Setting{"options", "-c app.password=x"}),

		base + "connect_timeout=3 keepalives_idle=2m tcp_user_timeout=250 io_timeout=0 pool_reset=off": func(c *Config) {
			c.ConnectTimeout, c.KeepAlivesIdle, c.TCPUserTimeout = 3*time.Second, 2*time.Minute, 250*time.Millisecond
			c.IOTimeout, c.PoolReset = 0, false
		},
		base + "connect_timeout=-1": func(c *Config) { c.ConnectTimeout = 0 },
		base + "pool_max_conns=20 pool_min_conns=0 pool_max_conn_lifetime=1h pool_max_conn_idle_time=1s " +
			"pool_health_check_period=2s statement_cache_capacity=5": func(c *Config) {
			c.PoolSize, c.PoolMinSize, c.PoolMaxLifetime, c.PoolMaxIdleTime = 20, 0, time.Hour, time.Second
			c.PoolIdleCheck, c.StatementCache = 2*time.Second, 5
		},
	} {
		want := presets.Clone()
		want.Hosts, want.User, want.Database = []Host{{"h", "", 5432}}, "u", "d"
		edit(want)
		if diff := cmp.Diff(want, mustParse(t, s), ignoreGiven); diff != "" {
			t.Errorf("%q (-want +got):\n%s", s, diff)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for s, want := range map[string]string{
		"hunter2":                                           "must start with",
		"POSTGRES://u:hunter2@h?a=b":                        "must start with",
		"jdbc:postgresql://h?password=hunter2":              "must start with",
		"host=h hunter2":                                    "item 2",
		"password=my hunter2":                               "single quotes",
		"password=my hunter2=x":                             "single quotes",
		"password='it'hunter2=x":                            "single quotes",
		"password=my hunter2passw=x":                        "looks like",
		"password='hunter2":                                 "no closing quote",
		"user= password=hunter2":                            "user has no value",
		"user= PWD=hunter2":                                 "user has no value",
		"password= dbname=hunter2":                          "password has no value",
		"host=h;password=hunter2":                           "seems to hold a password",
		"dbname=shoppassword=hunter2":                       "seems to hold a password",
		"postgres://h/my_dbpassword=hunter2":                "seems to hold a password",
		"postgres:///u:hunter2@h/d":                         "may belong to the password",
		"user=u,Pwd=hunter2":                                "seems to hold a password",
		"search_path=a&password=hunter2":                    "seems to hold a password",
		"service=s;password=hunter2":                        "seems to hold a password",
		"dbname=postgres://u:hunter2@h":                     "seems to hold a password",
		"host=u:hunter2@h":                                  "host must be",
		"Password=hunter2":                                  `did you mean "password"`,
		"pasword=hunter2":                                   `did you mean "password"`,
		"PGPASSWORD=hunter2":                                `did you mean "password"`,
		"pwd=hunter2":                                       `did you mean "password"`,
		"db_password=hunter2":                               `looks like "password"`,
		"ssl_mode=require":                                  `did you mean "sslmode"`,
		"SSLMODE=require":                                   `did you mean "sslmode"`,
		"chanel_binding=require":                            `did you mean "channel_binding"`,
		"sslfactory=x":                                      `unknown key "sslfactory"`,
		"pool_colour=x":                                     `unknown key "pool_colour"`,
		"_pq_.x=1":                                          "_pq_",
		"application_name=a\x00hunter2":                     "NUL",
		"postgres://u:hunter2%00@h":                         "NUL",
		"postgres://u:50%hunter2@h":                         "two hex digits",
		"postgres://u:a hunter2@h":                          "space",
		"postgres://u:a@hunter2@h/d":                        "may belong to the password",
		"postgres://u:12/hunter2@h/d":                       "may belong to the password",
		"postgres://u:a@b/hunter2@h/d":                      "may belong to the password",
		"postgres://u:a@b?hunter2=c@h/d":                    "may belong to the password",
		"postgres://h?password=a@hunter2":                   "may belong to the password",
		"postgres://h/d?password=a&hunter2=":                "may belong to the password",
		"postgres://h/d?password=hunter2=":                  "not key=value",
		"postgres://h/d?hunter2":                            "not key=value",
		"postgres://h/d?a:hunter2=1":                        "not a name",
		"postgres://u:hunter2":                              "port must be",
		"postgres://[::1/d":                                 "IPv6",
		"postgres://[::1]x/d":                               "IPv6",
		"port=65536":                                        "port must be",
		"host=a,b,c port=1,2":                               "2 numbers for 3 hosts",
		"host=a,b hostaddr=127.0.0.1":                       "2 names",
		"hostaddr=hunter2":                                  "IP address",
		"sslmode=hunter2":                                   "sslmode must be one of",
		"sslmode=''":                                        "sslmode must be one of",
		"sslrootcert=system sslmode=require":                "verify-full",
		"sslnegotiation=direct":                             "require or stronger",
		"sslinline=true sslkey=hunter2":                     "PEM",
		"hostaddr=::1 sslmode=verify-full":                  "needs host",
		"ssl_max_protocol_version=TLSv1":                    "above",
		"max_protocol_version=3.1":                          "must be one of",
		"min_protocol_version=3.2 max_protocol_version=3.0": "above",
		"gssencmode=require":                                "GSSAPI",
		"gssdelegation=1":                                   "gssdelegation",
		"replication=database":                              "replication",
		"client_encoding=LATIN1":                            "client_encoding",
		"options='-c client_encoding=SJIS'":                 "client_encoding",
		"require_auth=md5,!password":                        "mix",
		"require_auth=md5,md5":                              "twice",
		"require_auth=hunter2":                              "must list",
		"require_auth=gss":                                  "not supported",
		"scram_client_key=hunter2":                          "base64",
		"default_query_exec_mode=x":                         "must be",
		"pool_size=0":                                       "at least 1",
		"pool_size=1000000":                                 "at most",
		"pool_size=hunter2":                                 "whole number",
		"pool_min_size=9":                                   "above pool_size",
		"pool_wait=5":                                       "with its unit",
		"pool_wait=-1s":                                     "negative",
		"pool_reset=hunter2":                                "true or false",
		"app.big=" + strings.Repeat("x", 10000):             "10,000 bytes",
		"host=" + strings.Repeat("h,", 1000):                "1000 hosts",
		strings.Repeat("a=b ", 1<<19):                       "1 MiB",
	} {
		c, err := Parse(s)
		if c != nil || err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") || strings.LastIndex(err.Error(), "pglean: ") != 0 {
			t.Errorf("%.60q: err = %v, want %q in it and no secret", s, err, want)
		}
	}
}

func TestPrecedence(t *testing.T) {
	writeFile(t, filepath.Join(isolate(t), "pg_service.conf"), "[s]\nuser=service\ndbname=service\n")
	for name, value := range map[string]string{
		"PGSERVICE": "s", "PGUSER": "env", "PGDATABASE": "env", "PGHOST": "env", "PGPORT": "", "PGPASSWORD": "env",
		"PGTZ": "UTC", "PGGEQO": "default", "PGAPPNAME": "env", "PGREQUIRESSL": "1",
	} {
		t.Setenv(name, value)
	}
	c := mustParse(t, "user=string password='' fallback_application_name=f statement_cache_capacity=256")
	want := "host=env port=5432 user=string dbname=service sslmode=require application_name=env TimeZone=UTC"
	if c.String() != want {
		t.Errorf("got  %v\nwant %s", c, want)
	}
	for key, want := range map[string]bool{"user": true, "dbname": true, "host": true, "statement_cache": true, "port": false, "io_timeout": false} {
		if c.Given(key) != want {
			t.Errorf("Given(%q) = %v", key, !want)
		}
	}
}

func TestSplitOptions(t *testing.T) {
	for _, tt := range []struct {
		in   string
		want []Setting
		ok   bool
	}{
		{" ", nil, true},
		{` -c a=1  -cb=2 --lock-timeout=3s -c d=x\ y\\ -c e='q'`, []Setting{{"a", "1"}, {"b", "2"}, {"lock_timeout", "3s"}, {"d", `x y\`}, {"e", "'q'"}}, true},
		{"-e -c a=b=c", []Setting{{"a", "b=c"}}, false},
		{"-c", nil, false},
		{`\`, nil, false},
	} {
		if got, ok := SplitOptions(tt.in); !cmp.Equal(got, tt.want) || ok != tt.ok {
			t.Errorf("SplitOptions(%q) = %q, %v", tt.in, got, ok)
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, k := range keywords {
		names = append(names, k.name, k.env)
	}
	for alias := range aliases {
		names = append(names, alias)
	}
	for _, name := range names {
		if name != "" && !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("docs/settings.md lacks %s", name)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		if _, err := Parse("postgres://app:secret@db.example.com:5432/shop?sslmode=require&search_path=app"); err != nil {
			b.Fatal(err)
		}
	}
}
