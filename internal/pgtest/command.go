package pgtest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Tests change the environment and the working directory, so programs are run
// with those that the process began with.
var (
	firstEnv    = slices.DeleteFunc(os.Environ(), isLibpqVariable)
	firstDir, _ = os.Getwd()
)

func isLibpqVariable(entry string) bool {
	return strings.HasPrefix(entry, "PG") && !strings.HasPrefix(entry, "PGLEAN_")
}

func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(slices.Clip(firstEnv), "PGCLIENTENCODING=UTF8")
	return cmd
}

// output runs cmd and returns what it printed, without the last line's end.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimRight(string(out), "\r\n"), nil
}

// Command returns a command for one of the installation's programs, such as
// pgbench, with no PG* variable of the user's in its environment.
func Command(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	install, err := findInstallation()
	if err != nil {
		return nil, err
	}
	return command(ctx, install.program(program), args...), nil
}

// Psql runs each statement in turn in one psql session, stopping at an error. It
// returns the rows, one a line, with "|" between columns. url may hold only
// keys that libpq knows.
func Psql(url string, statements ...string) (string, error) {
	args := []string{"--no-psqlrc", "--no-password", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", "--dbname", url}
	for _, sql := range statements {
		args = append(args, "--command", sql)
	}
	cmd, err := Command(context.Background(), "psql", args...)
	if err != nil {
		return "", err
	}
	return output(cmd)
}

// A process is a shell script that ends when its standard input closes, which
// also happens when this process dies.
type process struct{ stop func() }

func startScript(cmd *exec.Cmd) (*process, error) {
	lease, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &process{stop: sync.OnceFunc(func() {
		_ = lease.Close()
		_ = cmd.Wait()
	})}, nil
}
