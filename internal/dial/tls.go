package dial

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
)

const alpn = "postgresql"

var tlsVersions = map[string]uint16{
	"TLSv1": tls.VersionTLS10, "TLSv1.1": tls.VersionTLS11, "TLSv1.2": tls.VersionTLS12, "TLSv1.3": tls.VersionTLS13,
}

// tlsConfig returns the config for one handshake, from the files as they are now.
func (s *socket) tlsConfig() (*tls.Config, error) {
	cfg, host := s.dialer.cfg, s.target.host
	if cfg.TLSConfig != nil {
		config := cfg.TLSConfig.Clone()
		config.ServerName = cmp.Or(config.ServerName, host.Name, host.Addr)
		if !slices.Contains(config.NextProtos, alpn) {
			config.NextProtos = append(slices.Clip(config.NextProtos), alpn)
		}
		return config, nil
	}
	config := &tls.Config{
		// crypto/tls cannot check a chain without a name, nor match names as libpq
		// does, so VerifyConnection does its work.
		InsecureSkipVerify: true,
		NextProtos:         []string{alpn},
		MinVersion:         tlsVersions[cfg.SSLMinProtocolVersion],
		MaxVersion:         tlsVersions[cfg.SSLMaxProtocolVersion],
	}
	if cfg.SSLSNI {
		config.ServerName = host.Name // crypto/tls leaves an IP address out
	}
	if cfg.SSLKeyLogFile != "" {
		config.KeyLogWriter = appendFile(cfg.SSLKeyLogFile)
	}
	trust, err := s.dialer.files.trust(cfg)
	if err != nil {
		return nil, err
	}
	if trust != nil {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			err := trust.verify(state.PeerCertificates)
			if err == nil && cfg.SSLMode == "verify-full" {
				err = matchName(state.PeerCertificates[0], host.Name)
			}
			if err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			return nil
		}
	}
	identity, err := s.dialer.files.identity(cfg)
	if err != nil {
		return nil, err
	}
	if identity != nil {
		// The connection keeps its config, which must not keep all of s.
		sent := new(bool)
		s.sentCert = sent
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			*sent = true
			return identity, nil
		}
	}
	return config, nil
}

// An appendFile is a path that each Write appends to.
type appendFile string

func (path appendFile) Write(p []byte) (int, error) {
	file, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, blame("sslkeylogfile", err)
	}
	n, err := file.Write(p)
	return n, errors.Join(err, file.Close())
}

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
