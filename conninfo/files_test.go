package conninfo

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestFilePassword(t *testing.T) {
	isolate(t)
	path := UserFile(".pgpass", "pgpass.conf")
	for _, tt := range []struct{ name, conn, file, want string }{
		{"exact", "host=h", "h:5432:d:u:pw", "pw"},
		{"first match", "host=h", "x:*:*:*:a\n*:1:*:*:b\n*:*:x:*:c\n*:*:*:x:d\n*:*:*:*:e\nh:5432:d:u:f", "e"},
		{"empty first match", "host=h", "h:*:*:*:\n*:*:*:*:pw", ""},
		{"escapes", "host=h", `*:*:d:u:a\:b\\c:ignored`, `a:b\c`},
		{"last backslash", "host=h", `*:*:d:u:a\`, `a\`},
		{"escaped star", "host=h", `\*:*:*:*:pw`, ""},
		{"partial star", "host=h", `h*:*:*:*:pw`, ""},
		{"case", "host=h", "H:*:*:*:pw", ""},
		{"short line", "host=h", "*:*:*:*\n*:*:*:*:pw", "pw"},
		{"comment", "host=#h", "#h:*:*:*:pw", ""},
		{"spaces kept", "host=h", "*:*:*:*: p w ", " p w "},
		{"as Windows saves it", "host=h", "\uFEFFh:*:*:*:pw\r\n\r\n", "pw"},
		{"blank lines", "host=h", "\n\n \nh:*:*:*:pw\n", "pw"},
		{"IPv6", "host=::1", `\:\:1:*:*:*:pw`, "pw"},
		{"IPv6 unescaped", "host=::1", "::2:*:*:*:a\n::*:*:*:*:b\n::1:5432:d:u:pw", "pw"},
		{"colon in a name", "host=h user=a:b", "*:*:*:a:x\n*:*:*:a:b:pw", "pw"},
		{"name before address", "host=h hostaddr=127.0.0.1", "127.0.0.1:*:*:*:a\nh:*:*:*:b", "b"},
		{"address alone", "hostaddr=127.0.0.1", "localhost:*:*:*:a\n127.0.0.1:*:*:*:b", "b"},
		{"default socket", "", "localhost:*:*:*:pw", "pw"},
		{"other socket", "host=/sockets", "localhost:*:*:*:a\n/sockets:*:*:*:b", "b"},
	} {
		writeFile(t, path, tt.file)
		c := mustParse(t, "user=u dbname=d "+tt.conn)
		if got, err := c.FilePassword(c.Hosts[0]); got != tt.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", tt.name, got, err, tt.want)
		}
	}
}

func TestUnusablePasswordFile(t *testing.T) {
	home := isolate(t)
	c := mustParse(t, "host=h user=u")
	lookUp := func(path string) error {
		c.PassFile = path
		password, err := c.FilePassword(c.Hosts[0])
		if password != "" {
			t.Errorf("%s gave a password", path)
		}
		return err
	}
	if err := lookUp(""); err != nil {
		t.Errorf("no default file: %v", err)
	}
	path := filepath.Join(home, "passwords")
	wantError(t, lookUp(path), path)
	wantError(t, lookUp(home), "not a plain file")
	wantError(t, lookUp(writeFile(t, path, "\xff\xfe*\x00:\x00")), "UTF-8")
	wantError(t, lookUp(writeFile(t, path, "*:*:*:*:a\r*:*:*:*:b\r")), "carriage return")
	wantError(t, lookUp(writeFile(t, path, strings.Repeat("x", maxLine+1))), "64 KiB")
	if runtime.GOOS != "windows" {
		if err := os.Chmod(writeFile(t, path, "*:*:*:*:pw"), 0o640); err != nil {
			t.Fatal(err)
		}
		wantError(t, lookUp(path), "0600")
	}
}

func TestServiceFile(t *testing.T) {
	home := isolate(t)
	path := UserFile(".pg_service.conf", ".pg_service.conf")
	writeFile(t, filepath.Join(home, "pg_service.conf"), "[s]\ndbname=system\nport=1\n")
	for _, tt := range []struct{ name, file, database, err string }{
		{"the user's first", "[s]\ndbname=mine", "mine", ""},
		{"else the system's", "[S]\ndbname=mine\n[s2]\ndbname=mine", "system", ""},
		{"as Windows saves it", "\uFEFF[s] note\r\n\r\n  # note\r\n  dbname=d  \r\n", "d", ""},
		{"first duplicate", "[s]\ndbname=a\ndbname=b\n[s]\nport=1", "a", ""},
		{"other sections unread", "[x]\n???\n[s]\ndbname=d\n[y]\n???", "d", ""},
		{"literal value", "[s]\ndbname= 'a' #b", " 'a' #b", ""},
		{"space before =", "[s]\n\npassword = hunter2", "", "line 3 is not key=value"},
		{"no =", "[s]\nhunter2", "", "line 2"},
		{"nested", "[s]\nservice=t", "", "cannot name another"},
		{"near miss", "[s]\nsslmod=require", "", "did you mean"},
		{"quoted", "[s]\nport='5433'", "", "quotes and a comment"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			writeFile(t, path, tt.file)
			c, err := Parse("service=s user=u")
			if tt.err != "" {
				wantError(t, err, tt.err)
			} else if err != nil || c.Database != tt.database || (c.Hosts[0].Port == 1) != (tt.database == "system") {
				t.Errorf("got %v, %v; want database %q", c, err, tt.database)
			}
		})
	}
	t.Run("home out of reach", func(t *testing.T) {
		t.Setenv("HOME", filepath.Join(home, strings.Repeat("x", 300))) // unlike a mode, this stops root too
		mustParse(t, "service=s")
	})
	_, err := Parse("service=absent")
	wantError(t, err, `service "absent" is not defined`)
	t.Setenv("PGSERVICEFILE", filepath.Join(home, "missing"))
	_, err = Parse("service=s")
	wantError(t, err, "missing")
}
