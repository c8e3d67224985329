package dial

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/internal/faultproxy"
	"github.com/pglean/pglean/internal/pgtest"
)

func TestSSLModes(t *testing.T) {
	s := pgtest.Shared(t)
	other := must(pgtest.NewAuthority(t.TempDir()))
	root, wrongRoot := "&sslrootcert="+s.CA.CertFile, "&sslrootcert="+other.CertFile
	pemText := must(os.ReadFile(s.CA.CertFile))
	bundle := "\uFEFF" + strings.ReplaceAll(string(must(os.ReadFile(other.CertFile)))+"\n# ours\n\uFEFF"+string(pemText), "\n", "\r\n")
	mode := s.URL() + "&hostaddr=127.0.0.1&sslmode="
	direct := "needs PostgreSQL 17"
	if s.Version() >= 17 {
		direct = "tls"
	}
	wantOutcomes(t, map[string]outcome{
		"disable":                 {mode + "disable", "plain"},
		"allow":                   {mode + "allow", "plain"},
		"prefer":                  {mode + "prefer", "tls"},
		"prefer, wrong root":      {mode + "prefer" + wrongRoot, "tls"},
		"prefer, no common TLS":   {mode + "prefer&ssl_min_protocol_version=TLSv1&ssl_max_protocol_version=TLSv1", "plain"},
		"require, no common TLS":  {mode + "require&ssl_min_protocol_version=TLSv1&ssl_max_protocol_version=TLSv1", "handshake failed"},
		"prefer, bad key log":     {mode + "prefer&sslkeylogfile=" + t.TempDir(), "sslkeylogfile"},
		"require":                 {mode + "require", "tls"},
		"require, right root":     {mode + "require&host=other.invalid" + root, "tls"},
		"require, wrong root":     {mode + "require" + wrongRoot, "unknown authority"},
		"require, missing root":   {mode + "require" + root + ".missing", "sslrootcert"},
		"require, empty root":     {mode + "require&sslrootcert=" + tempFile(t, nil), "empty"},
		"require, key for a root": {mode + "require&sslrootcert=" + s.Cert.KeyFile, "no certificate"},
		"verify-ca":               {mode + "verify-ca&host=other.invalid" + root, "tls"},
		"verify-ca, wrong root":   {mode + "verify-ca" + wrongRoot, "unknown authority"},
		"verify-ca, no root":      {mode + "verify-ca", "no root certificate"},
		"verify-full, address":    {mode + "verify-full" + root, "tls"},
		"verify-full, name":       {mode + "verify-full&host=localhost" + root, "tls"},
		"verify-full, bundle":     {mode + "verify-full&sslrootcert=" + tempFile(t, []byte(bundle)), "tls"},
		"verify-full, DER":        {mode + "verify-full&sslrootcert=" + tempFile(t, s.CA.Cert.Raw), "tls"},
		"verify-full, wrong name": {mode + "verify-full&sslsni=0&host=other.invalid" + root, "not other.invalid"},
		"system roots":            {mode + "verify-full&sslrootcert=system", "failed to verify"},
		"direct":                  {mode + "verify-full&sslnegotiation=direct" + root, direct},
	})

	t.Run("default root file", func(t *testing.T) {
		d := newDialer(t, mode+"require")
		path := conninfo.UserFile(".postgresql/root.crt", "root.crt")
		writeFile(t, path, must(os.ReadFile(other.CertFile)))
		if err := refused(t, d, "unknown authority"); !errors.As(err, new(x509.UnknownAuthorityError)) {
			t.Errorf("the cause is lost in %v", err)
		}
		writeFile(t, path, pemText)
		wantOutcome(t, d, "tls")
	})
	t.Run("version and key log", func(t *testing.T) {
		log := filepath.Join(t.TempDir(), "keys")
		link := connect(t, newDialer(t, mode+"require&ssl_max_protocol_version=TLSv1.2&sslkeylogfile="+log))
		if v := link.Conn.(*tls.Conn).ConnectionState().Version; v != tls.VersionTLS12 || !bytes.HasPrefix(must(os.ReadFile(log)), []byte("CLIENT_RANDOM")) {
			t.Errorf("version %x, or no key logged", v)
		}
	})
	t.Run("SNI", func(t *testing.T) {
		for sni, want := range map[string]bool{"1": true, "0": false} {
			proxy := faultproxy.New(t, s.URL())
			connect(t, newDialer(t, proxy.URL()+"&sslmode=require&hostaddr=127.0.0.1&host=sni.invalid&sslsni="+sni))
			if bytes.Contains(proxy.Sent(), []byte("sni.invalid")) != want {
				t.Errorf("sslsni=%s was not honoured", sni)
			}
		}
	})
	t.Run("own config", func(t *testing.T) {
		for ca, want := range map[*pgtest.Authority]string{s.CA: "tls", other: "unknown authority"} {
			own := &tls.Config{RootCAs: x509.NewCertPool()}
			own.RootCAs.AddCert(ca.Cert)
			wantOutcome(t, newDialer(t, mode+"prefer", func(c *conninfo.Config) { c.TLSConfig = own }), want)
		}
		old := func(c *conninfo.Config) {
			c.TLSConfig = &tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12}
		}
		wantOutcome(t, newDialer(t, mode+"require", old), "tls")
		wantOutcome(t, newDialer(t, mode+"require&ssl_min_protocol_version=TLSv1.3", old), "handshake failed")
	})
}

func TestRevocation(t *testing.T) {
	s := pgtest.Shared(t)
	url := s.URL() + "&sslmode=require&sslrootcert=" + s.CA.CertFile
	list := func(path string, err error) []byte { return must(os.ReadFile(must(path, err))) }
	clean, revoked := list(s.CA.Revoke()), list(s.CA.Revoke(s.Cert.Cert))
	foreign := list(must(pgtest.NewAuthority(t.TempDir())).Revoke())
	expired := must(x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number: big.NewInt(1), ThisUpdate: time.Now().Add(-2 * time.Hour), NextUpdate: time.Now().Add(-time.Hour),
	}, s.CA.Cert, s.CA.Key))
	folder := func(name string, data []byte) string {
		return "&sslcrldir=" + filepath.Dir(writeFile(t, filepath.Join(t.TempDir(), name), data))
	}
	wantOutcomes(t, map[string]outcome{
		"clean":           {url + "&sslcrl=" + tempFile(t, clean), "tls"},
		"revoked":         {url + "&sslcrl=" + tempFile(t, revoked), "is revoked"},
		"revoked, later":  {url + "&sslcrl=" + tempFile(t, bytes.Join([][]byte{foreign, clean, revoked}, nil)), "is revoked"},
		"another's list":  {url + "&sslcrl=" + tempFile(t, foreign), "no revocation list from"},
		"expired":         {url + "&sslcrl=" + tempFile(t, expired), "expired"},
		"not a list":      {url + "&sslcrl=" + s.CA.CertFile, "no revocation list"},
		"missing":         {url + "&sslcrl=" + s.CA.CertFile + ".missing", "sslcrl"},
		"no root":         {url + "&sslrootcert=&sslcrl=" + tempFile(t, clean), "no root certificate"},
		"folder, clean":   {url + folder("0a1b2c3d.r0", clean), "tls"},
		"folder, revoked": {url + folder("0a1b2c3d.r0", revoked), "is revoked"},
		"folder, no list": {url + folder("notes.txt", revoked), "holds no revocation list"},
	})
}

func TestRevokedIntermediate(t *testing.T) {
	root := must(pgtest.NewAuthority(t.TempDir()))
	middle := must(root.IssueAuthority("middle"))
	chain := []*x509.Certificate{must(middle.IssueServer("h")).Cert, middle.Cert}
	read := func(path string, err error) []byte { return must(os.ReadFile(must(path, err))) }
	verify := func(lists ...[]byte) error {
		return must(parseTrust(read(root.CertFile, nil), lists)).verify(chain, "h")
	}
	check(t, verify())
	check(t, verify(read(middle.Revoke()), read(root.Revoke())))
	if err := verify(read(middle.Revoke()), read(root.Revoke(middle.Cert))); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("err = %v", err)
	}
}

func TestMatchName(t *testing.T) {
	loopback := []net.IP{{127, 0, 0, 1}}
	for _, tt := range []struct {
		host, common string
		names        []string
		addresses    []net.IP
		ok           bool
	}{
		{"db.example", "DB.example", nil, nil, true},
		{"db.example", "*.example", nil, loopback, true},
		{"a.db.example", "*.example", nil, nil, false},
		{"db.example", "", nil, nil, false},
		{"db.example", "db.example", []string{"other.example"}, nil, false},
		{"127.0.0.2", "127.0.0.2", []string{"other.example"}, nil, true},
		{"127.0.0.2", "", []string{"127.0.0.2"}, nil, true},
		{"127.0.0.2", "127.0.0.2", nil, loopback, false},
		{"127.0.0.2", "*.0.0.2", nil, nil, false},
	} {
		cert := &x509.Certificate{Subject: pkix.Name{CommonName: tt.common}, DNSNames: tt.names, IPAddresses: tt.addresses}
		if err := matchName(cert, tt.host); (err == nil) != tt.ok {
			t.Errorf("%+v: %v", tt, err)
		}
	}
}

func TestCommonNameObeysConstraints(t *testing.T) {
	root := must(pgtest.NewAuthority(t.TempDir()))
	middle := must(root.Issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "middle"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		PermittedDNSDomains: []string{"corp.example", ".lab.example"}, ExcludedDNSDomains: []string{"hr.corp.example"},
		PermittedIPRanges: []*net.IPNet{{IP: net.IP{127, 0, 0, 0}, Mask: net.CIDRMask(24, 32)}},
	}))
	for host, ok := range map[string]bool{
		"corp.example": true, "DB.corp.example": true, "db.lab.example": true, "127.0.0.2": true,
		"notcorp.example": false, "lab.example": false, "db.hr.corp.example": false, "127.0.1.2": false,
	} {
		template := &x509.Certificate{Subject: pkix.Name{CommonName: host}, NotAfter: middle.Cert.NotAfter}
		leaf := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, middle.Cert, root.Key.Public(), middle.Key))))
		if err := must(parseTrust(root.Cert.Raw, nil)).verify([]*x509.Certificate{leaf, middle.Cert}, host); (err == nil) != ok {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestClientCertificates(t *testing.T) {
	s := pgtest.New(t, pgtest.Options{TLS: true, HBA: []string{"hostssl all holder all cert"}})
	must(s.Psql("create user holder"))
	pair, stranger := must(s.CA.IssueClient("holder")), must(s.CA.IssueClient("stranger"))
	cert, key := must(os.ReadFile(pair.CertFile)), must(os.ReadFile(pair.KeyFile))
	bare := s.URLFor("holder", "", "postgres") + "&sslmode=require"
	url := bare + "&sslcert=" + pair.CertFile + "&sslkey="
	open := tempFile(t, key)
	check(t, os.Chmod(open, 0o644))
	// OpenSSL encrypted one throwaway key in each of these ways, under "sesame".
	sealed := func(name string) []byte { return must(os.ReadFile("testdata/" + name + ".key")) }
	opened, _ := pem.Decode(must(plainKey(sealed("aes"), "sesame")))
	public := must(x509.ParsePKCS8PrivateKey(opened.Bytes)).(crypto.Signer).Public()
	sealedCert := tempFile(t, pem.EncodeToMemory(&pem.Block{
		Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, pair.Cert, s.CA.Cert, public, s.CA.Key)),
	}))
	encrypted := func(name, password string) string {
		return bare + "&sslcert=" + sealedCert + "&sslkey=" + tempFile(t, sealed(name)) + "&sslpassword=" + password
	}
	block, _ := pem.Decode(key)
	withCert := func(data []byte) string { return bare + "&sslkey=" + pair.KeyFile + "&sslcert=" + tempFile(t, data) }
	middle := must(s.CA.IssueAuthority("middle"))
	distant := must(middle.IssueClient("holder"))
	lone := bare + "&sslkey=" + distant.KeyFile + "&sslcert=" + tempFile(t, appendCertificate(nil, distant.Cert.Raw))
	roots := "&sslrootcert=" + tempFile(t, appendCertificate(appendCertificate(nil, s.CA.Cert.Raw), middle.Cert.Raw))
	wantOutcomes(t, map[string]outcome{
		"files":             {url + pair.KeyFile + "&sslcertmode=require", "tls"},
		"none":              {bare, "28000"},
		"none, required":    {bare + "&sslcertmode=require", "no sslcert"},
		"no file":           {bare + "&sslcert=" + pair.CertFile + ".missing", "sslcert names no file"},
		"no file, no need":  {s.URL() + "&sslmode=require&sslcert=" + pair.CertFile + ".missing", "tls"},
		"no file, required": {s.URL() + "&sslmode=require&sslcertmode=require&sslcert=" + pair.CertFile + ".missing", "names no file"},
		"unknown issuer":    {lone, "refused the client certificate"},
		"withheld":          {url + pair.KeyFile + "&sslcertmode=disable", "28000"},
		"no key":            {url, "no sslkey"},
		"another's key":     {url + stranger.KeyFile, "does not match"},
		"open key":          {url + open, "chmod"},
		"DER key":           {url + tempFile(t, block.Bytes), "tls"},
		"DER certificate":   {withCert(pair.Cert.Raw), "tls"},
		"byte-order mark":   {withCert(append([]byte("\uFEFF"), cert...)), "tls"},
		"issuer in roots":   {lone + roots, "tls"},
		"PKCS 8":            {encrypted("aes", "sesame"), "tls"},
		"PKCS 8, 3DES":      {encrypted("3des", "sesame"), "tls"},
		"PKCS 8, wrong":     {encrypted("aes", "x"), "sslpassword"},
		"PKCS 8, scrypt":    {encrypted("scrypt", "sesame"), "not supported"},
		"legacy":            {encrypted("legacy", "sesame"), "tls"},
		"legacy, unopened":  {encrypted("legacy", ""), "sslpassword"},
	})
	t.Run("inline", func(t *testing.T) {
		wantOutcome(t, newDialer(t, bare, func(c *conninfo.Config) { c.SSLCert, c.SSLKey = string(cert), conninfo.Secret(key) }), "tls")
	})
	t.Run("rotation of the default files", func(t *testing.T) {
		d := newDialer(t, bare)
		for _, pair := range []*pgtest.KeyPair{pair, must(s.CA.IssueClient("holder"))} {
			writeFile(t, conninfo.UserFile(".postgresql/postgresql.crt", "postgresql.crt"), must(os.ReadFile(pair.CertFile)))
			writeFile(t, conninfo.UserFile(".postgresql/postgresql.key", "postgresql.key"), must(os.ReadFile(pair.KeyFile)))
			if got := query(t, connect(t, d), "select client_serial from pg_stat_ssl where pid = pg_backend_pid()"); got != pair.Cert.SerialNumber.String() {
				t.Errorf("the server saw serial %s, want %v", got, pair.Cert.SerialNumber)
			}
		}
	})
	t.Run("not asked for", func(t *testing.T) {
		asksNothing := newFake(t, func(f *fake) { f.startTLS(s.Cert); f.startup(); f.write(authOK, ready) })
		wantOutcome(t, newDialer(t, asksNothing+"&sslmode=require&sslcertmode=require&sslcert="+pair.CertFile+"&sslkey="+pair.KeyFile), "asked for no client")
	})
}
