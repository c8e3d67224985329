package conninfo

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestSecretsNeverPrint(t *testing.T) {
	c := mustParse(t, "host=h user=u password=hunter2 sslpassword=hunter2 oauth_client_secret=hunter2 app.jwt=hunter2 "+
		"options=--app.key=hunter2 sslkey=hunter2 sslcert='-----BEGIN hunter2' scram_server_key=hunter2"+
		strings.Repeat("A", 36)+"= scram_client_key=hunter2"+strings.Repeat("A", 36)+"=")
	type embedding struct{ Config }
	type holding struct {
		Config   Config
		Pointer  *Config
		Password Secret
	}
	for _, v := range []any{c, *c, embedding{*c}, &embedding{*c}, holding{*c, c, c.Password}, []Config{*c}} {
		var out strings.Builder
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&out, verb, v)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "config", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "config", v)
		if err := json.NewEncoder(&out).Encode(v); err != nil {
			t.Error(err)
		}
		if text := out.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, "host=h") {
			t.Errorf("%T printed as %s", v, text)
		}
	}
}

func TestKey(t *testing.T) {
	base := mustParse(t, "postgres://u:p@h/d?search_path=a&timezone=UTC")
	same := mustParse(t, "TimeZone=UTC search_path=a dbname=d password=p user=u host=h port=5432 pool_max_conns=8 pool_min_size=8")
	if base.Key() != same.Key() {
		t.Error("equivalent configs have different keys")
	}
	tenant := func(password string) func(*Config) {
		f := func(context.Context, Host) (string, error) { return password, nil }
		return func(c *Config) { c.PasswordFunc = f }
	}
	edits := []func(*Config){
		func(*Config) {},
		func(c *Config) { c.Password = "q" },
		func(c *Config) { c.User, c.Database = "ud", "" },
		func(c *Config) { c.Hosts[0].Port++ },
		func(c *Config) { c.Settings[0].Value = "b" },
		func(c *Config) { c.SSLKey = "k" },
		func(c *Config) { c.PoolWait++ },
		func(c *Config) { c.TLSConfig = &tls.Config{} },
		func(c *Config) { c.TLSConfig = &tls.Config{} },
	}
	for _, password := range []string{"a", "b"} {
		edits = append(edits, tenant(password))
	}
	seen := map[[32]byte]*Config{}
	for i, edit := range edits {
		c := base.Clone()
		edit(c)
		if seen[c.Key()] != nil || c.Key() != c.Clone().Key() {
			t.Errorf("edit %d has no key of its own", i)
		}
		seen[c.Key()] = c
	}
	if base.Key() != same.Key() {
		t.Error("editing a clone changed the original")
	}
}

func TestValidate(t *testing.T) {
	base := mustParse(t, "host=h user=u")
	if err := base.Validate(); err != nil {
		t.Fatal(err)
	}
	for want, edit := range map[string]func(*Config){
		"hosts":                 func(c *Config) { c.Hosts = nil },
		"neither":               func(c *Config) { c.Hosts[0].Name = "" },
		"port":                  func(c *Config) { c.Hosts[0].Port = 0 },
		"user is empty":         func(c *Config) { c.User = "" },
		"dbname holds a NUL":    func(c *Config) { c.Database = "d\x00options\x00-c role=x" },
		"password holds a NUL":  func(c *Config) { c.Password = "\x00" },
		"setting holds a NUL":   func(c *Config) { c.Settings = []Setting{{"app.a", "\x00"}} },
		"name must be":          func(c *Config) { c.Settings = []Setting{{"", "x"}} },
		"not a session setting": func(c *Config) { c.Settings = []Setting{{"replication", "true"}} },
		"sslmode must be":       func(c *Config) { c.SSLMode = "verify" },
		"cannot be enforced":    func(c *Config) { c.TLSConfig, c.SSLCRL = &tls.Config{}, "crl" },
		"verifies nothing":      func(c *Config) { c.TLSConfig, c.SSLMode = &tls.Config{InsecureSkipVerify: true}, "verify-ca" },
	} {
		c := base.Clone()
		edit(c)
		wantError(t, c.Validate(), want)
	}
}

func TestOwnTLSConfigCannotDropTheRoot(t *testing.T) {
	c := mustParse(t, "host=h sslmode=verify-full sslrootcert=private.crt")
	c.TLSConfig = &tls.Config{}
	wantError(t, c.Validate(), "RootCAs")
}
