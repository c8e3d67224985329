package conninfo

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const (
	maxHosts    = 1000
	maxPoolSize = 1<<18 - 1  // the most connections that a server can have
	maxStartup  = 10000 - 64 // the server's limit, less the fixed part of the message
)

// Validate checks a config that was edited by hand, as Parse checks a string.
func (c *Config) Validate() error {
	if err := c.validate(); err != nil {
		return fmt.Errorf("pglean: %w", err)
	}
	return nil
}

func (c *Config) validate() error {
	for _, k := range keywords {
		if k.field == nil {
			continue
		}
		if err := k.check(c); err != nil {
			return err
		}
	}
	switch {
	case c.User == "":
		return errors.New("user is empty")
	case c.PoolSize > maxPoolSize:
		return fmt.Errorf("pool_size must be at most %d", maxPoolSize)
	case c.PoolMinSize > c.PoolSize:
		return fmt.Errorf("pool_min_size is above pool_size (%d)", c.PoolSize)
	case c.MaxProtocolVersion == "3.0" && c.MinProtocolVersion > "3.0":
		return errors.New("min_protocol_version is above max_protocol_version")
	}
	return cmp.Or(c.checkHosts(), c.checkSettings(), c.checkTLS(), c.checkRequireAuth(), c.checkSCRAMKeys())
}

func (k *keyword) check(c *Config) error {
	switch field := k.field(c).(type) {
	case *string:
		if k.choices != nil && !slices.Contains(k.choices, *field) {
			return fmt.Errorf("%s must be one of %s", k.name, strings.TrimPrefix(strings.Join(k.choices, ", "), ", "))
		}
		return checkText(k.name, *field)
	case *Secret:
		return checkNUL(k.name, string(*field))
	case *int:
		if *field < k.least {
			return fmt.Errorf("%s must be at least %d", k.name, max(k.least, 0))
		}
	case *time.Duration:
		if *field < 0 {
			return fmt.Errorf("%s must not be negative", k.name)
		}
	}
	return nil
}

func checkNUL(key, value string) error {
	if strings.Contains(value, "\x00") {
		return fmt.Errorf("the value of %s holds a NUL byte", key)
	}
	return nil
}

// checkText checks a value that errors, logs and the server may show.
func checkText(key, value string) error {
	if hidesPassword(value) {
		return fmt.Errorf("the value of %s seems to hold a password; separate keys with spaces, or with & in a URL", key)
	}
	return checkNUL(key, value)
}

func (c *Config) checkHosts() error {
	if len(c.Hosts) == 0 || len(c.Hosts) > maxHosts {
		return fmt.Errorf("there must be from 1 to %d hosts", maxHosts)
	}
	for _, h := range c.Hosts {
		if err := checkText("host", h.Name); err != nil {
			return err
		}
		if _, err := netip.ParseAddr(h.Addr); h.Addr != "" && err != nil {
			return errors.New("hostaddr must be an IP address")
		}
		switch {
		case h.Port == 0:
			return errPort
		case h.Name == "" && h.Addr == "":
			return errors.New("a host has neither a name nor an address")
		case h.Addr == "" && !h.Unix() && strings.ContainsAny(h.Name, "@/="+spaces):
			return errors.New("host must be a host name, an IP address or the absolute path of a socket's directory")
		case h.Name == "" && c.SSLMode == "verify-full" && c.TLSConfig == nil:
			return errors.New("sslmode=verify-full needs host as well as hostaddr, to check the certificate against")
		}
	}
	return nil
}

func (c *Config) checkSettings() error {
	size := len(c.User) + len(c.Database)
	for _, s := range c.Settings {
		if size += len(s.Name) + len(s.Value) + 2; size > maxStartup {
			break
		}
		check := checkText
		if strings.Contains(s.Name, ".") { // an application's own setting may hold anything
			check = checkNUL
		}
		if err := cmp.Or(checkSettingName(s.Name), check(describeKey(s.Name), s.Value)); err != nil {
			return err
		}
		if s.Name != "options" {
			continue
		}
		inner, _ := SplitOptions(s.Value)
		for _, s := range inner {
			if err := checkEncoding(s.Value); err != nil && strings.EqualFold(s.Name, "client_encoding") {
				return err
			}
		}
	}
	if size > maxStartup {
		return errors.New("the user, database and session settings pass the server's limit of 10,000 bytes")
	}
	return nil
}

func (c *Config) checkTLS() error {
	if own := c.TLSConfig; own != nil {
		checksItself := own.VerifyConnection != nil || own.VerifyPeerCertificate != nil
		switch {
		case c.SSLCRL != "" || c.SSLCRLDir != "" || c.SSLCertMode == "require":
			return errors.New("sslcrl, sslcrldir and sslcertmode=require cannot be enforced on a TLSConfig")
		case strings.HasPrefix(c.SSLMode, "verify-") && own.InsecureSkipVerify && !checksItself:
			return fmt.Errorf("sslmode=%s contradicts a TLSConfig that verifies nothing", c.SSLMode)
		case c.SSLRootCert != "" && c.SSLRootCert != "system" && own.RootCAs == nil && !own.InsecureSkipVerify && !checksItself:
			return errors.New("a TLSConfig with no RootCAs would trust the public authorities in place of sslrootcert; set RootCAs")
		}
		return nil
	}
	switch {
	case c.SSLRootCert == "system" && c.SSLMode != "verify-full":
		return errors.New("sslrootcert=system needs sslmode=verify-full, since anyone can get a certificate from a public authority")
	case c.SSLNegotiation == "direct" && slices.Contains([]string{"disable", "allow", "prefer"}, c.SSLMode):
		return errors.New("sslnegotiation=direct needs sslmode=require or stronger")
	case c.SSLMaxProtocolVersion != "" && c.SSLMinProtocolVersion > c.SSLMaxProtocolVersion:
		return errors.New("ssl_min_protocol_version is above ssl_max_protocol_version")
	}
	return nil
}

func (c *Config) checkRequireAuth() error {
	if c.RequireAuth == "" {
		return nil
	}
	known := []string{"password", "md5", "scram-sha-256", "oauth", "none", "gss", "sspi"}
	seen := map[string]bool{}
	usable := false
	for item := range strings.SplitSeq(c.RequireAuth, ",") {
		method, negated := strings.CutPrefix(item, "!")
		switch {
		case !slices.Contains(known, method):
			return fmt.Errorf("require_auth must list methods out of %s", strings.Join(known, ", "))
		case negated != (c.RequireAuth[0] == '!'):
			return errors.New("require_auth cannot mix negated methods with others")
		case seen[method]:
			return fmt.Errorf("require_auth lists %s twice", method)
		}
		seen[method] = true
		usable = usable || negated || method != "gss" && method != "sspi"
	}
	if !usable {
		return errors.New("require_auth allows only gss or sspi, which are not supported")
	}
	return nil
}

func (c *Config) checkSCRAMKeys() error {
	if c.SCRAMClientKey == "" && c.SCRAMServerKey == "" {
		return nil
	}
	for _, key := range []Secret{c.SCRAMClientKey, c.SCRAMServerKey} {
		if raw, err := base64.StdEncoding.DecodeString(string(key)); err != nil || len(raw) != 32 {
			return errors.New("scram_client_key and scram_server_key must both be given, each as 32 bytes in base64")
		}
	}
	return nil
}
