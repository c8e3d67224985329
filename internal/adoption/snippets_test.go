//go:build adoption

package adoption

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pglean/pglean/internal/check"
)

// A snippet is the body of a function that can use these packages and names.
var snippetImports = []string{
	"context", "crypto/tls", "database/sql", "errors", "fmt", "log", "log/slog", "net", "os", "slices", "strings", "time",
	module, module + "/otel", module + "/sqldriver", module + "/sqlstate",
}

const snippetNames = `
type User struct { ID int64; Name string }
var (ctx context.Context; db, pool *pglean.Pool; connString string)
`

var (
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")
	excused = regexp.MustCompile(`and not used|missing return`)
)

func TestSnippetsCompile(t *testing.T) {
	// The otel module is the one that can see every package.
	exports := map[string]string{}
	for line := range strings.Lines(run(t, "../../otel", append([]string{"go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, snippetImports...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	files := token.NewFileSet()
	packages := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })

	pages, err := filepath.Glob("../../docs/*.md")
	check.OK(t, err)
	checked := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		check.OK(t, err)
		for _, match := range goBlock.FindAllStringSubmatch(string(text), -1) {
			source := match[1]
			if !strings.HasPrefix(source, "package ") {
				source = fmt.Sprintf("package snippet\nimport (\"%s\")\n%s\nfunc _() error {\n%s}", strings.Join(snippetImports, `";"`), snippetNames, source)
			}
			file, err := parser.ParseFile(files, page, source, 0)
			check.OK(t, err)
			config := types.Config{Importer: packages, Error: func(err error) {
				if !excused.MatchString(err.Error()) {
					t.Errorf("%v, in:\n%s", err, match[1])
				}
			}}
			_, _ = config.Check("snippet", files, []*ast.File{file}, nil)
			checked++
		}
	}
	if checked < len(pages) {
		t.Errorf("found only %d snippets", checked)
	}
}
