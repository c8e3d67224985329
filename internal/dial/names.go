package dial

import (
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strings"
)

// matchName is VerifyHostname with the two things that libpq also accepts: an
// address written as a DNS name, and the Common Name of a certificate that has no
// alternative name of the host's kind.
func matchName(cert *x509.Certificate, host string) error {
	err := cert.VerifyHostname(host)
	if err == nil {
		return nil
	}
	common := cert.Subject.CommonName
	if net.ParseIP(host) != nil {
		if slices.Contains(cert.DNSNames, host) || len(cert.IPAddresses) == 0 && strings.EqualFold(common, host) {
			return nil
		}
		return err
	}
	if len(cert.DNSNames) > 0 {
		return err
	}
	if (&x509.Certificate{DNSNames: []string{common}}).VerifyHostname(host) != nil {
		return fmt.Errorf("the certificate is for %q, not %q", common, host)
	}
	return nil
}

// checkConstraints refuses a host that one of the authorities may not vouch for.
func checkConstraints(authorities []*x509.Certificate, host string) error {
	name, ip := "."+strings.ToLower(strings.TrimSuffix(host, ".")), net.ParseIP(host)
	inDomain := func(domain string) bool {
		if strings.HasPrefix(domain, ".") { // only the names below it
			return strings.HasSuffix(name[1:], strings.ToLower(domain))
		}
		return domain == "" || strings.HasSuffix(name, "."+strings.ToLower(domain))
	}
	inRange := func(r *net.IPNet) bool { return r.Contains(ip) }
	for _, ca := range authorities {
		if ip == nil && !permits(ca.PermittedDNSDomains, ca.ExcludedDNSDomains, inDomain) ||
			ip != nil && !permits(ca.PermittedIPRanges, ca.ExcludedIPRanges, inRange) {
			return fmt.Errorf("the name constraints of %q do not allow %q", ca.Subject, host)
		}
	}
	return nil
}

func permits[T any](permitted, excluded []T, covers func(T) bool) bool {
	return (len(permitted) == 0 || slices.ContainsFunc(permitted, covers)) && !slices.ContainsFunc(excluded, covers)
}
