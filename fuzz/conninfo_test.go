package fuzz_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pglean/pglean/conninfo"
)

// withoutUserConfig hides the machine's PG* variables and files, and returns the
// path of a file that the target may write.
func withoutUserConfig(f *testing.F) string {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "PG") {
			f.Setenv(name, "")
		}
	}
	home := f.TempDir()
	for _, name := range []string{"HOME", "AppData", "PGSYSCONFDIR"} {
		f.Setenv(name, home)
	}
	return filepath.Join(home, "file")
}

// FuzzConnStringSecrets puts a password, unescaped, into strings as people
// write and miswrite them. No error or printed config may show it.
func FuzzConnStringSecrets(f *testing.F) {
	withoutUserConfig(f)
	const marker = "Zq9hunter2"
	for _, s := range []string{"", " ", "'", "' ", "@", "/", "?", "#", "%", "&", `\`, "=", ":", "1/", "a@b/", "\n"} {
		f.Add(s, "")
		f.Add(s, "=x")
		f.Add("a", s)
	}
	// Text that spells out another key and its value is no longer a password.
	anotherKey := regexp.MustCompile(`(?s)[\s\v&?'].*=|'[\s\v]`)
	f.Fuzz(func(t *testing.T, before, after string) {
		if anotherKey.MatchString(before) || anotherKey.MatchString(after) ||
			strings.ContainsAny(before+after, "_.") || strings.Contains(strings.ToLower(before), "ssl") {
			t.Skip()
		}
		password := before + marker + after
		for _, form := range []string{
			"host=h password=%s user=u", "password='%s' host=h", "user= password=%s", "host=h;password=%s",
			"Password=%s", "sslpassword=%s", "postgres://u:%s@h/d", "postgres://u:%s@h:1/d?sslmode=disable",
			"postgres://h/d?password=%s", "postgres://h?password=%s", "postgre://u:%s@h/d?a=b",
		} {
			s := fmt.Sprintf(form, password)
			c, err := conninfo.Parse(s)
			if shown := fmt.Sprintf("%v %+v", err, c); strings.Contains(shown, marker) {
				t.Errorf("Parse(%q) shows the password: %s", s, shown)
			}
		}
	})
}

var keywordQuoter = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// FuzzConnString checks that any text, escaped, arrives whole in both forms, and
// that whatever Parse accepts is valid and parses the same way again.
func FuzzConnString(f *testing.F) {
	withoutUserConfig(f)
	for _, s := range []string{
		"", `a 'b' \`, "host=a,b port=1,2 user=u search_path='x y'", "options='-c a=b --c-d=e\\\\ f' pool_wait=1s",
		"postgres://u:p%40@[::1]:1,h/d?sslmode=require&TimeZone=UTC",
	} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if strings.Contains(s, "service") {
			t.Skip() // it would open files of the fuzzer's choosing
		}
		if c, err := conninfo.Parse(s); err == nil {
			again, err := conninfo.Parse(s)
			if err != nil || c.Validate() != nil || again.Key() != c.Clone().Key() {
				t.Errorf("Parse(%q) is not valid and repeatable: %v", s, err)
			}
		}
		if strings.Contains(s, "\x00") || len(s) > 4000 {
			return
		}
		quoted, escaped := keywordQuoter.Replace(s), strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
		for _, form := range []string{
			"host=h user=u password='" + quoted + "' app.v='" + quoted + "'",
			"postgres://u:" + escaped + "@h?app.v=" + escaped,
		} {
			c, err := conninfo.Parse(form)
			if err != nil || string(c.Password) != s || len(c.Settings) != 1 || c.Settings[0].Value != s {
				t.Errorf("Parse(%q) = %v, %v", form, c, err)
			}
		}
	})
}

// FuzzPasswordFile checks that an escaped entry is found, whatever follows it,
// and that another user's entry never is.
func FuzzPasswordFile(f *testing.F) {
	path := withoutUserConfig(f)
	f.Add("u", "pw", "")
	f.Add(`*`, `a:b\`, "*:*:*:*:other\r\n")
	f.Add(`a:\`, " ", "\uFEFF#\n\\")
	escape := strings.NewReplacer(`\`, `\\`, `:`, `\:`, `*`, `\*`).Replace
	f.Fuzz(func(t *testing.T, user, password, rest string) {
		if user == "" || strings.ContainsAny(user+password, "\r\n\x00") || len(user+password) > 4000 {
			t.Skip()
		}
		lookUp := func(file string) (string, error) {
			if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
				t.Fatal(err)
			}
			c := conninfo.Config{User: user, Database: "d", PassFile: path}
			return c.FilePassword(conninfo.Host{Name: "h", Port: 1})
		}
		file := "*:*:*:" + escape(user+"x") + ":wrong\r\nh:1:d:" + escape(user) + ":" + escape(password) + "\r\n" + rest
		if got, err := lookUp(file); got != password || err != nil {
			t.Errorf("%q gave %q, %v", file, got, err)
		}
		if got, _ := lookUp(rest); got != "" && strings.Count(rest, ":") < 4 {
			t.Errorf("%q has no entry, but gave %q", rest, got)
		}
	})
}

// FuzzServiceFile checks that a service takes nothing from other sections, and
// that no error quotes its password.
func FuzzServiceFile(f *testing.F) {
	path := withoutUserConfig(f)
	f.Setenv("PGSERVICEFILE", path)
	f.Add("port=5433\n# note\n")
	f.Add("user=v\r\n[s]\r\nhost = h")
	f.Add("service=s\nsslmode='require'")
	f.Fuzz(func(t *testing.T, lines string) {
		const marker = "Zq9hunter2"
		if strings.Contains(lines, marker) {
			t.Skip()
		}
		file := "\uFEFF[before]\nsslcert=" + marker + "\n[s]\r\nuser=u\npassword=" + marker + "\n" + lines + "\n[after]\nsslcrl=" + marker
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := conninfo.Parse("service=s")
		if shown := fmt.Sprint(c, err); strings.Contains(shown, marker) || err == nil && (c.User != "u" || c.Password != marker) {
			t.Errorf("%q gave %s", file, shown)
		}
	})
}
