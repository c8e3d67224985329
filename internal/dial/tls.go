package dial

import (
	"cmp"
	"crypto/tls"
	"errors"
	"os"
	"slices"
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
		config.MinVersion = max(config.MinVersion, tlsVersions[cfg.SSLMinProtocolVersion])
		config.MaxVersion = cmp.Or(config.MaxVersion, tlsVersions[cfg.SSLMaxProtocolVersion])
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
		// Inside the handshake, a failure would make prefer go on without TLS.
		if _, err := config.KeyLogWriter.Write(nil); err != nil {
			return nil, err
		}
	}
	trust, err := s.dialer.files.trust(cfg)
	if err != nil {
		return nil, err
	}
	if trust != nil {
		name := ""
		if cfg.SSLMode == "verify-full" {
			name = cmp.Or(host.Name, host.Addr)
		}
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if err := trust.verify(state.PeerCertificates, name); err != nil {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
			}
			return nil
		}
	}
	identity, err := s.dialer.files.identity(cfg)
	if errors.Is(err, errNoCertFile) && cfg.SSLCertMode != "require" {
		// Naming no file is how libpq's users turn the default one off. Going on
		// weakens nothing, since a server that needs a certificate refuses.
		s.missingCert = err
	} else if err != nil {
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
