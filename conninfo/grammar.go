package conninfo

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

const (
	spaces        = " \t\n\v\f\r"
	byteOrderMark = "\uFEFF"
	maxString     = 1 << 20
)

// split returns the pairs of a connection string in either form, in order.
func split(s string) ([]Setting, error) {
	if len(s) > maxString {
		return nil, errors.New("the connection string is longer than 1 MiB")
	}
	if strings.Contains(s, "\x00") {
		return nil, errors.New("the connection string holds a NUL byte")
	}
	s = strings.TrimLeft(strings.TrimPrefix(s, byteOrderMark), spaces)
	for _, scheme := range []string{"postgres://", "postgresql://"} {
		if rest, ok := strings.CutPrefix(s, scheme); ok {
			return splitURL(strings.TrimRight(rest, spaces))
		}
	}
	return splitKeywords(s)
}

func splitKeywords(s string) ([]Setting, error) {
	var pairs []Setting
	afterBareSecret := false
	for s != "" {
		name, rest, ok := cutKey(s)
		switch {
		case afterBareSecret && (!ok || !plausibleKey(name)):
			return nil, fmt.Errorf("what follows %s is not a known key; put a value with spaces in single quotes", pairs[len(pairs)-1].Name)
		case !ok && pairs == nil:
			return nil, errors.New("a connection string must start with postgres://, postgresql:// or key=value")
		case !ok:
			return nil, fmt.Errorf("item %d of the connection string is not key=value; put a value with spaces in single quotes", len(pairs)+1)
		}
		s = strings.TrimLeft(rest, spaces)
		if next, _, ok := cutKey(s); ok && len(s) < len(rest) && (isKeyword(next) || meantKey(next) != "") {
			return nil, fmt.Errorf("%s has no value and would swallow the next key; write an empty value as ''", describeKey(name))
		}
		quoted := strings.HasPrefix(s, "'")
		value, rest, ok := cutValue(s)
		if !ok {
			return nil, fmt.Errorf("the value of %s has no closing quote", describeKey(name))
		}
		pairs = append(pairs, Setting{name, value})
		// A quote with text right after it was probably meant as part of the value.
		s = strings.TrimLeft(rest, spaces)
		afterBareSecret = isSecretKey(name) && (!quoted || len(s) == len(rest))
	}
	return pairs, nil
}

// cutKey cuts "key =" from the front of s.
func cutKey(s string) (name, rest string, ok bool) {
	end := strings.IndexAny(s, spaces+"=")
	if end < 0 || !wellFormedKey(s[:end]) {
		return "", "", false
	}
	rest, ok = strings.CutPrefix(strings.TrimLeft(s[end:], spaces), "=")
	return s[:end], rest, ok
}

// cutValue cuts a bare or quoted value from the front of s.
func cutValue(s string) (value, rest string, ok bool) {
	s, quoted := strings.CutPrefix(s, "'")
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			if i++; i < len(s) {
				b.WriteByte(s[i])
			}
		case quoted && c == '\'':
			return b.String(), s[i+1:], true
		case !quoted && strings.IndexByte(spaces, c) >= 0:
			return b.String(), s[i:], true
		default:
			b.WriteByte(c)
		}
	}
	return b.String(), "", !quoted
}

func urlError(fault string) error {
	return fmt.Errorf("the connection URL %s; percent-encode special characters (@ is %%40, / is %%2F, %% is %%25, = is %%3D, a space is %%20)", fault)
}

var errStrayAt = urlError("has an @ that may belong to the password")

// splitURL follows libpq, not net/url: there are lists of hosts, no fragment,
// and + is not a space. s is what follows the scheme.
func splitURL(s string) ([]Setting, error) {
	var userInfo string
	if i := strings.IndexAny(s, "@/"); i >= 0 && s[i] == '@' {
		userInfo, s = s[:i], s[i+1:]
	}
	s, query, _ := strings.Cut(s, "?")
	authority, database, _ := strings.Cut(s, "/")
	user, password, hasPassword := strings.Cut(userInfo, ":")

	// libpq takes these as they come, and so looks up or reports part of a
	// password as a host, a user or a database.
	mayHavePassword := hasPassword || strings.Contains(authority+database, ":")
	if strings.Contains(authority, "@") || mayHavePassword && strings.Contains(database, "@") ||
		strings.Contains(userInfo, "?") && hidesPassword(userInfo) {
		return nil, errStrayAt
	}
	hosts, ports, err := splitAuthority(authority)
	if err != nil {
		return nil, err
	}
	var pairs []Setting
	for _, p := range []Setting{{"user", user}, {"password", password}, {"host", hosts}, {"port", ports}, {"dbname", database}} {
		if p.Value == "" {
			continue
		}
		if p.Value, err = unescape(p.Value); err != nil {
			return nil, err
		}
		pairs = append(pairs, p)
	}
	return appendQuery(pairs, query, mayHavePassword)
}

// splitAuthority turns "a:1,b:2" into "a,b" and "1,2".
func splitAuthority(authority string) (hostList, portList string, err error) {
	var hosts, ports []string
	for item := range strings.SplitSeq(authority, ",") {
		host, port, _ := strings.Cut(item, ":")
		if inner, ok := strings.CutPrefix(item, "["); ok {
			host, port, ok = strings.Cut(inner, "]")
			if !ok || host == "" || port != "" && port[0] != ':' {
				return "", "", urlError("has an IPv6 address that is not written as [address] or [address]:port")
			}
			port = strings.TrimPrefix(port, ":")
		}
		hosts, ports = append(hosts, host), append(ports, port)
	}
	return strings.Join(hosts, ","), strings.Join(ports, ","), nil
}

func appendQuery(pairs []Setting, query string, mayHavePassword bool) ([]Setting, error) {
	afterSecret := false
	for query != "" {
		var item string
		item, query, _ = strings.Cut(query, "&")
		rawName, rawValue, ok := strings.Cut(item, "=")
		if !ok || strings.Contains(rawValue, "=") {
			return nil, urlError("has a parameter that is not key=value")
		}
		name, err := unescape(rawName)
		if err != nil {
			return nil, err
		}
		value, err := unescape(rawValue)
		if err != nil {
			return nil, err
		}
		switch {
		case name == "ssl" && value == "true": // JDBC's spelling, which libpq accepts
			name, value = "sslmode", "require"
		case !wellFormedKey(name):
			return nil, urlError("has a parameter whose key is not a name")
		case afterSecret && !plausibleKey(name):
			return nil, urlError("has an & that may belong to the password (& is %26)")
		case mayHavePassword && strings.Contains(rawValue+query, "@") && !plausibleKey(name):
			return nil, errStrayAt
		}
		pairs = append(pairs, Setting{name, value})
		afterSecret, mayHavePassword = isSecretKey(name), false
	}
	return pairs, nil
}

func unescape(s string) (string, error) {
	if s = strings.Trim(s, " "); strings.Contains(s, " ") {
		return "", urlError("has a space in it")
	}
	s, err := url.PathUnescape(s)
	if err != nil {
		return "", urlError("has a % that two hex digits do not follow")
	}
	if strings.Contains(s, "\x00") {
		return "", errors.New("the connection URL holds a NUL byte (%00)")
	}
	return s, nil
}
