package pgtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"os"
	"time"
)

// A KeyPair is a certificate with its key, in memory and in PEM files that only
// the current user can read.
type KeyPair struct {
	Cert              *x509.Certificate
	Key               *ecdsa.PrivateKey
	CertFile, KeyFile string
}

// An Authority issues certificates and revocation lists. Its keys are ECDSA,
// since the server cannot bind a channel to an Ed25519 signature.
type Authority struct {
	KeyPair
	dir string
}

// NewAuthority makes a root CA that writes its files in dir.
func NewAuthority(dir string) (*Authority, error) {
	return (&Authority{dir: dir}).IssueAuthority("pgtest root " + rand.Text())
}

// IssueAuthority issues an intermediate CA.
func (a *Authority) IssueAuthority(name string) (*Authority, error) {
	pair, err := a.Issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	})
	if err != nil {
		return nil, err
	}
	return &Authority{KeyPair: *pair, dir: a.dir}, nil
}

// IssueServer issues a server certificate for host names and IP addresses.
func (a *Authority) IssueServer(host string, more ...string) (*KeyPair, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: host}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, name := range append([]string{host}, more...) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return a.Issue(template)
}

// IssueClient issues a client certificate for a role.
func (a *Authority) IssueClient(user string) (*KeyPair, error) {
	return a.Issue(&x509.Certificate{Subject: pkix.Name{CommonName: user}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
}

// Issue signs template with a new key. Unless the template has a NotAfter, the
// certificate is valid from an hour ago for a week.
func (a *Authority) Issue(template *x509.Certificate) (*KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert := *template
	if cert.NotAfter.IsZero() {
		cert.NotBefore, cert.NotAfter = validity()
	}
	parent, signer := a.Cert, a.Key
	if parent == nil {
		parent, signer = &cert, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, &cert, parent, key.Public(), signer)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	pair := &KeyPair{Key: key}
	if pair.Cert, err = x509.ParseCertificate(certDER); err != nil {
		return nil, err
	}
	if pair.CertFile, err = a.writePEM("*.crt", "CERTIFICATE", certDER); err != nil {
		return nil, err
	}
	pair.KeyFile, err = a.writePEM("*.key", "PRIVATE KEY", keyDER)
	return pair, err
}

// Revoke writes a revocation list of the given certificates, which may be none,
// and returns its path.
func (a *Authority) Revoke(certs ...*x509.Certificate) (string, error) {
	list := &x509.RevocationList{Number: big.NewInt(time.Now().UnixNano())}
	list.ThisUpdate, list.NextUpdate = validity()
	for _, cert := range certs {
		entry := x509.RevocationListEntry{SerialNumber: cert.SerialNumber, RevocationTime: list.ThisUpdate}
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, entry)
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, a.Cert, a.Key)
	if err != nil {
		return "", err
	}
	return a.writePEM("*.crl", "X509 CRL", der)
}

func validity() (from, until time.Time) {
	from = time.Now().Add(-time.Hour)
	return from, from.AddDate(0, 0, 7)
}

func (a *Authority) writePEM(pattern, kind string, der []byte) (path string, err error) {
	f, err := os.CreateTemp(a.dir, pattern)
	if err != nil {
		return "", err
	}
	return f.Name(), errors.Join(pem.Encode(f, &pem.Block{Type: kind, Bytes: der}), f.Close())
}
