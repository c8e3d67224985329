//go:build adoption

// Package adoption checks that a stranger can add the last commit to an empty
// module and run the README's first program.
package adoption

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pglean/pglean/internal/check"
	"github.com/pglean/pglean/internal/pgtest"
)

const module = "github.com/pglean/pglean"

func TestMain(m *testing.M) { pgtest.Main(m) }

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	var complaints strings.Builder
	cmd.Dir, cmd.Stderr = dir, &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &complaints)
	}
	return strings.TrimSpace(string(out))
}

func TestFromGit(t *testing.T) {
	root := run(t, ".", "git", "rev-parse", "--show-toplevel")
	clone := t.TempDir()
	run(t, clone, "git", "init", "--bare", "--initial-branch=main")
	run(t, root, "git", "push", clone, "HEAD:refs/heads/main")
	t.Setenv("GOPRIVATE", module)
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "url.file://"+clone+".insteadOf")
	t.Setenv("GIT_CONFIG_VALUE_0", "https://"+module)
	adopt(t, root, "", "main")
}

func TestFromZip(t *testing.T) {
	const version = "v0.0.1"
	root, proxy := run(t, ".", "git", "rev-parse", "--show-toplevel"), t.TempDir()
	base := filepath.Join(proxy, module, "@v", version)
	check.OK(t, os.MkdirAll(filepath.Dir(base), 0o755))
	check.OK(t, os.WriteFile(base+".mod", []byte(run(t, root, "git", "show", "HEAD:go.mod")+"\n"), 0o644))
	check.OK(t, os.WriteFile(base+".info", []byte(`{"Version":"`+version+`"}`), 0o644))
	archive := []string{"git", "archive", "--output", base + ".zip", "--prefix", module + "@" + version + "/", "HEAD", "."}
	for nested := range strings.FieldsSeq(run(t, root, "git", "ls-files", "*/go.mod")) {
		archive = append(archive, ":(exclude)"+filepath.Dir(nested))
	}
	run(t, root, archive...)
	adopt(t, root, "file://"+proxy+",", version)
}

func adopt(t *testing.T, root, proxy, version string) {
	readme, err := os.ReadFile(filepath.Join(root, "README.md"))
	check.OK(t, err)
	_, program, _ := strings.Cut(string(readme), "```go\n")
	program, _, _ = strings.Cut(program, "```")

	t.Setenv("DATABASE_URL", pgtest.URL(t))
	t.Setenv("GOPROXY", proxy+"file://"+run(t, root, "go", "env", "GOMODCACHE")+"/cache/download")
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Setenv("GOFLAGS", "-modcacherw")
	t.Setenv("GOSUMDB", "off")
	dir := t.TempDir()
	check.OK(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o644))
	run(t, dir, "go", "mod", "init", "stranger")
	run(t, dir, "go", "get", module+"@"+version)
	if out := run(t, dir, "go", "run", "."); !strings.Contains(out, "pg_catalog") {
		t.Errorf("the program printed %q", out)
	}
	for path := range strings.FieldsSeq(run(t, dir, "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".")) {
		if path != "stranger" && !strings.HasPrefix(path, module) {
			t.Errorf("the program is built with %s", path)
		}
	}
}
