package dial

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"time"
)

// trust is what a server's certificate is checked against.
type trust struct {
	roots *x509.CertPool // nil means the system's
	lists []*revocationList
}

// Only the deprecated API reads version 1 lists, which "openssl ca" makes
// unless it is told to number them.
type revocationList = pkix.CertificateList //nolint:staticcheck

func parseTrust(roots []byte, lists [][]byte) (*trust, error) {
	var t trust
	if roots != nil {
		certs, err := parseCertificates(roots)
		if err != nil {
			return nil, blame("sslrootcert", err)
		}
		t.roots = x509.NewCertPool()
		for _, cert := range certs {
			t.roots.AddCert(cert)
		}
	}
	for _, data := range lists {
		found := blocks(data, "X509 CRL")
		if found == nil {
			return nil, errors.New("a file of sslcrl or sslcrldir holds no revocation list")
		}
		for _, block := range found {
			list := new(revocationList)
			if _, err := asn1.Unmarshal(block.Bytes, list); err != nil {
				return nil, errors.New("a file of sslcrl or sslcrldir holds a malformed revocation list")
			}
			t.lists = append(t.lists, list)
		}
	}
	return &t, nil
}

// parseCertificates fails only if none is usable: one odd certificate must not
// spoil a bundle.
func parseCertificates(data []byte) (certs []*x509.Certificate, err error) {
	fault := errors.New("it holds no certificate")
	for _, block := range blocks(data, "CERTIFICATE") {
		if cert, err := x509.ParseCertificate(block.Bytes); err != nil {
			fault = err
		} else {
			certs = append(certs, cert)
		}
	}
	if certs == nil {
		return nil, fault
	}
	return certs, nil
}

// verify checks the server's chain, and that it is for host unless that is empty.
func (t *trust) verify(presented []*x509.Certificate, host string) error {
	options := x509.VerifyOptions{Roots: t.roots, Intermediates: x509.NewCertPool()}
	for _, cert := range presented[1:] {
		options.Intermediates.AddCert(cert)
	}
	chains, err := presented[0].Verify(options)
	if err == nil && host != "" {
		err = matchName(presented[0], host)
		// crypto/x509 holds only alternative names to an authority's constraints.
		if err == nil && presented[0].VerifyHostname(host) != nil {
			err = checkConstraints(slices.Concat(chains...), host)
		}
	}
	if err != nil || t.lists == nil {
		return err
	}
	// Every chain counts: a root file that also holds an intermediate gives a
	// short chain, which would hide that the intermediate is revoked.
	for _, chain := range chains {
		for i, cert := range chain[:len(chain)-1] {
			if err := t.checkRevocation(cert, chain[i+1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRevocation, like libpq, wants a current list from every issuer once any
// list is given.
func (t *trust) checkRevocation(cert, issuer *x509.Certificate) error {
	fault := fmt.Errorf("there is no revocation list from %q", issuer.Subject)
	now := time.Now()
	for _, list := range t.lists {
		if issuer.CheckCRLSignature(list) != nil { //nolint:staticcheck // see revocationList
			continue
		}
		for _, entry := range list.TBSCertList.RevokedCertificates {
			if entry.SerialNumber.Cmp(cert.SerialNumber) == 0 {
				return fmt.Errorf("the certificate of %q is revoked", cert.Subject)
			}
		}
		if next := list.TBSCertList.NextUpdate; next.IsZero() || now.Before(next) {
			fault = nil
		} else if fault != nil {
			fault = fmt.Errorf("the revocation list from %q has expired", issuer.Subject)
		}
	}
	return fault
}
