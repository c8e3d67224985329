package conninfo

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Any unknown key goes to the server, which logs and echoes what it rejects.
// The checks here catch the slips that would send a password that way, or drop
// a security setting.

const maxKey = 256

func wellFormedKey(name string) bool {
	return name != "" && len(name) <= maxKey && !strings.ContainsFunc(name, func(r rune) bool {
		return r < utf8.RuneSelf && !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$-", r)
	})
}

func isSecretKey(name string) bool {
	return slices.ContainsFunc(keywords, func(k keyword) bool { return k.name == name && k.secret() })
}

// oneWordSettings are the server's session settings that have no underscore.
var oneWordSettings = []string{"datestyle", "geqo", "intervalstyle", "jit", "role", "seed", "timezone", "xmlbinary", "xmloption"}

// plausibleKey reports whether name looks more like a key than like the rest of
// a password.
func plausibleKey(name string) bool {
	lower := strings.ToLower(name)
	return isKeyword(name) || strings.ContainsAny(name, "_.") || strings.HasPrefix(lower, "ssl") ||
		slices.Contains(oneWordSettings, lower) || meantKey(name) != ""
}

// describeKey names a key in an error, unless it could be part of a password.
func describeKey(name string) string {
	if isKeyword(name) {
		return name
	}
	return "a session setting"
}

// foreignKeys maps other clients' words, as fold leaves them, to ours.
var foreignKeys = map[string]string{
	"pass": "password", "passwd": "password", "pwd": "password", "pw": "password", "secret": "password",
	"username": "user", "userid": "user", "uid": "user",
	"server": "host", "hostname": "host",
	"db": "dbname", "database": "dbname",
	"tls": "sslmode", "tlsmode": "sslmode", "usessl": "sslmode", "requiressl": "sslmode",
}

// passwordSettings are the server's session settings that only sound secret.
var passwordSettings = []string{"password_encryption", "md5_password_warnings"}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(name string) string {
	return strings.TrimPrefix(separators.Replace(strings.ToLower(name)), "pg")
}

var foldedKeywords = sync.OnceValue(func() (folded []string) {
	for _, k := range keywords {
		folded = append(folded, fold(k.name))
	}
	return folded
})

// meantKey returns the keyword that name is a near miss of, if any.
func meantKey(name string) string {
	if strings.Contains(name, ".") || slices.Contains(passwordSettings, strings.ToLower(name)) {
		return ""
	}
	name = fold(name)
	if key := foreignKeys[name]; key != "" {
		return key
	}
	for i, folded := range foldedKeywords() {
		if name == folded || len(folded) > 4 && oneEditApart(name, folded) {
			return keywords[i].name
		}
	}
	if strings.Contains(name, "passw") {
		return "password"
	}
	return ""
}

// oneEditApart allows one letter added, dropped, changed or swapped with the next.
func oneEditApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
}

// checkSettingName refuses a name that must not reach the server.
func checkSettingName(name string) error {
	lower := strings.ToLower(name)
	if !wellFormedKey(name) || strings.HasPrefix(lower, "_pq_.") {
		return fmt.Errorf("a session setting's name must be at most %d letters, digits, underscores and dots, and not start with _pq_", maxKey)
	}
	if name == "options" || name == "application_name" {
		return nil
	}
	meant := meantKey(name)
	reserved := (strings.HasPrefix(lower, "ssl") || strings.HasPrefix(lower, "pool_")) && !strings.Contains(name, ".")
	switch {
	case meant == "password" && foreignKeys[fold(name)] == "" && !oneEditApart(fold(name), meant):
		// It may be part of a password, or the key and its value run together.
		return fmt.Errorf("a key looks like %q, but is not", meant)
	case meant != "" && !isKeyword(name):
		return fmt.Errorf("unknown key %q; did you mean %q?", name, meant)
	case isKeyword(name):
		return fmt.Errorf("%s is not a session setting; set its own field of the config", name)
	case reserved && strings.HasPrefix(lower, "sslpass"):
		return fmt.Errorf("a key looks like %q, but is not", "sslpassword")
	case reserved:
		return fmt.Errorf("unknown key %q", name)
	}
	return nil
}

var passwordPair = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(^|[^a-z0-9_.])(sslpassword|pgpassword|password|passwd|pwd|oauth_client_secret|scram_(client|server)_key)\s*=|^[^-\s]\S*password\s*=|://[^/@]*:.*@`)
})

// hidesPassword reports whether a value has swallowed a password's pair, as in
// "host=h;password=x" or "user=upassword=x", or a URL with a password.
func hidesPassword(value string) bool {
	return strings.ContainsAny(value, "=@") && passwordPair().MatchString(value)
}
