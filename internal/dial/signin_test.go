package dial

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pglean/pglean/auth"
	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
	"github.com/pglean/pglean/sqlstate"
)

func TestSignIn(t *testing.T) {
	s := pgtest.New(t, pgtest.Options{TLS: true, HBA: []string{
		"host all trusted all trust", "host all clear all password", "host all old all md5",
		"hostnossl all tlsonly all reject", "hostssl all plainonly all reject",
	}})
	must(s.Psql("create user trusted", "create user clear password 'pw'", "create user tlsonly password 'pw'",
		"create user plainonly password 'pw'", "set password_encryption = md5", "create user old password 'pw'"))
	as := func(user string) string { return s.URLFor(user, "pw", "postgres") }
	wantOutcomes(t, map[string]outcome{
		"trust":                    {as("trusted"), "plain"},
		"trust, SCRAM required":    {as("trusted") + "&require_auth=scram-sha-256", "no sign-in"},
		"trust, binding required":  {as("trusted") + "&sslmode=require&channel_binding=require", "no sign-in"},
		"md5":                      {as("old"), "plain"},
		"md5, wrong":               {as("old") + "&password=x", "28P01"},
		"md5, forbidden":           {as("old") + "&require_auth=!md5", "require_auth"},
		"cleartext":                {as("clear"), "require_auth=password"},
		"cleartext, named":         {as("clear") + "&require_auth=password", "plain"},
		"cleartext over TLS":       {as("clear") + "&sslmode=require", "tls"},
		"cleartext moves to TLS":   {as("clear") + "&sslmode=allow", "tls"},
		"SCRAM, required":          {s.URL() + "&require_auth=scram-sha-256", "plain"},
		"SCRAM, bound":             {s.URL() + "&sslmode=prefer&channel_binding=require", "tls"},
		"SCRAM, not bound":         {s.URL() + "&sslmode=require&channel_binding=disable", "tls"},
		"SCRAM, capped":            {s.URL() + "&scram_max_iterations=4095", "4096 SCRAM iterations"},
		"no password":              {s.URL() + "&password=", "none is given"},
		"password with a newline":  {as("tlsonly") + "&sslmode=require&password=pw%0A", "white space"},
		"allow moves to TLS":       {as("tlsonly") + "&sslmode=allow", "tls"},
		"disable does not":         {as("tlsonly"), "28000"},
		"prefer moves to no TLS":   {as("plainonly") + "&sslmode=prefer", "plain"},
		"require does not move on": {as("plainonly") + "&sslmode=require", "28000"},
	})
}

func TestWrongPasswordIsTriedOnce(t *testing.T) {
	proxy := faultproxy.New(t, pgtest.Shared(t).URL())
	err := refused(t, newDialer(t, proxy.URL()+"&sslmode=prefer&password=wrong&host=127.0.0.1,127.0.0.1"), "28P01")
	if n := proxy.Stats().Connections; n != 1 || sqlstate.Of(err) != "28P01" {
		t.Errorf("%d tries, ending in %v", n, err)
	}
}

func TestRotatingPasswords(t *testing.T) {
	s := pgtest.Shared(t)
	must(s.Psql("drop user if exists rotating", "create user rotating"))
	url, file := s.URLFor("rotating", "", "postgres"), tempFile(t, nil)
	var current string
	var failure error
	byFile := newDialer(t, url+"&passfile="+file)
	byFunc := newDialer(t, url+"&password=unused", func(c *conninfo.Config) {
		c.PasswordFunc = func(_ context.Context, h conninfo.Host) (string, error) {
			if h != c.Hosts[0] {
				t.Errorf("asked about %v", h)
			}
			return current, failure
		}
	})
	for _, current = range []string{"first", "second"} {
		must(s.Psql("alter user rotating password '" + current + "'"))
		writeFile(t, file, fmt.Appendf(nil, "*:1:*:*:other\n%s:%d:*:rotating:%s\n", s.Host(), s.Port(), current))
		connect(t, byFile)
		connect(t, byFunc)
	}
	writeFile(t, file, []byte("*:*:*:*:first"))
	_ = refused(t, byFile, "came from the password file")
	failure = errors.New("the vault is sealed")
	if err := refused(t, byFunc, "PasswordFunc"); !errors.Is(err, failure) {
		t.Errorf("the callback's error is lost in %v", err)
	}
}

// verifierKeys derives a password's keys with the salt of a verifier from
// pg_authid, and says whether they are the verifier's.
func verifierKeys(verifier, password string) (client, server string, match bool) {
	parts := strings.FieldsFunc(verifier, func(r rune) bool { return r == '$' || r == ':' })
	salted := must(pbkdf2.Key(sha256.New, password, must(base64.StdEncoding.DecodeString(parts[2])), 4096, sha256.Size))
	key := func(name string) string {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return key("Client Key"), key("Server Key"), key("Server Key") == parts[4]
}

func TestSCRAMKeysInPlaceOfPassword(t *testing.T) {
	s := pgtest.Shared(t)
	client, server, _ := verifierKeys(must(s.Psql("select rolpassword from pg_authid where rolname = current_user")), pgtest.Password)
	with := func(client, server string) *Dialer {
		return newDialer(t, s.URL()+"&password=", func(c *conninfo.Config) {
			c.SCRAMClientKey, c.SCRAMServerKey = conninfo.Secret(client), conninfo.Secret(server)
		})
	}
	connect(t, with(client, server))
	_ = refused(t, with(client, client), "signature is wrong")
}

func TestSASLprepAgreesWithTheServer(t *testing.T) {
	s := pgtest.Shared(t)
	admin := connect(t, newDialer(t, s.URL()))
	query(t, admin, "drop user if exists unicode; create user unicode")
	set := func(password string) (verifier string) {
		return query(t, admin, "alter user unicode password $q$"+password+"$q$; select rolpassword from pg_authid where rolname = 'unicode'")
	}
	for _, password := range []string{"a b", "1½", "x\u00a0\u00ady", "n\u0303", "½🙂", "\u00ad"} {
		set(password)
		connect(t, newDialer(t, s.URLFor("unicode", password, "postgres")))
	}
	blocks := [][2]rune{
		{'a', 'z'}, {0xA0, 0x17F}, {0x300, 0x345}, {0x5B0, 0x5EA}, {0x1100, 0x1112}, {0x1161, 0x1175}, {0x11A8, 0x11C2},
		{0x1D00, 0x1FFF}, {0x2000, 0x218F}, {0x3041, 0x33FF}, {0xFB00, 0xFFEF}, {0x2F800, 0x2FA1D},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var password []rune
		for range 1 + random.IntN(4) {
			block := blocks[random.IntN(len(blocks))]
			password = append(password, block[0]+random.Int32N(block[1]-block[0]+1))
		}
		if _, _, match := verifierKeys(set(string(password)), auth.SASLprep(string(password))); !match {
			t.Errorf("the server prepares %+q differently", string(password))
		}
	}
}
