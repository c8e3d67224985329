package sqldriver

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"

	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/internal/ctxerr"
	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/types"
)

// copyChunk is how many bytes of rows are gathered before they are handed on.
const copyChunk = 64 << 10

var (
	fromStdin = regexp.MustCompile(`(?i)\bfrom\s+stdin\b`)
	untyped   = types.Opaque(0)

	errCopyEnded = errors.New("pglean: the COPY has ended")
)

func isCopyFromStdin(sql string) bool {
	return script.Keyword(sql) == "copy" && fromStdin.MatchString(sql)
}

// A copyStatement is COPY as lib/pq's programs write it: prepared in a
// transaction, then one Exec for each row and a last one with no arguments.
type copyStatement struct {
	c       *connection
	input   *io.PipeWriter
	cancel  context.CancelCauseFunc
	pending []byte
	value   []byte

	done chan struct{} // closed once rows and err are set
	rows int64
	err  error
}

// A noticedReader tells when the server is ready for input.
type noticedReader struct {
	io.Reader
	notice func()
}

func (r noticedReader) Read(p []byte) (int, error) {
	r.notice()
	return r.Reader.Read(p)
}

func (c *connection) startCopy(ctx context.Context, sql string) (driver.Stmt, error) {
	if c.tx == nil {
		return nil, errors.New("pglean: a prepared COPY FROM STDIN needs a sql.Tx")
	}
	copyCtx, cancel := context.WithCancelCause(c.tx.ctx)
	output, input := io.Pipe()
	st := &copyStatement{c: c, input: input, cancel: cancel, done: make(chan struct{})}
	ready, session := make(chan struct{}), c.session
	go func() {
		defer close(st.done)
		st.rows, st.err = conn.CopyIn(copyCtx, session, sql, noticedReader{output, sync.OnceFunc(func() { close(ready) })})
		_ = output.Close()
	}()
	defer st.follow(ctx)()
	select {
	case <-ready:
		c.copy = st
		return st, nil
	case <-st.done:
		cancel(nil)
		return nil, c.report(st.err)
	}
}

// follow ends the COPY with ctx, until stop is called.
func (st *copyStatement) follow(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { st.cancel(ctxerr.Of(ctx)) })
}

func (c *connection) abortCopy() {
	if st := c.copy; st != nil {
		st.cancel(nil)
		_ = st.end(errCopyEnded) // its transaction is being rolled back
	}
}

// end closes the input, with a failure unless why is nil, and waits for the server.
func (st *copyStatement) end(why error) error {
	_ = st.input.CloseWithError(why)
	<-st.done
	st.cancel(nil)
	st.c.copy = nil
	return st.err
}

func (st *copyStatement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	if st.c.copy != st {
		return nil, errors.Join(errCopyEnded, st.err)
	}
	if err := st.appendRow(args); err != nil {
		_ = st.end(err) // so that the rows before it cannot be committed
		return nil, err
	}
	if len(args) > 0 && len(st.pending) < copyChunk {
		return driver.RowsAffected(0), nil
	}
	defer st.follow(ctx)()
	_, err := st.input.Write(st.pending)
	if st.pending = st.pending[:0]; err == nil && len(args) > 0 {
		return driver.RowsAffected(0), nil
	}
	if err := st.end(nil); err != nil {
		return nil, err
	}
	return driver.RowsAffected(st.rows), nil
}

func (st *copyStatement) appendRow(args []driver.NamedValue) error {
	for i, arg := range args {
		if err := st.appendValue(arg.Value); err != nil {
			return fmt.Errorf("pglean: COPY value %d: %w", i+1, err)
		}
		if st.pending = append(st.pending, '\t'); i == len(args)-1 {
			st.pending[len(st.pending)-1] = '\n'
		}
	}
	return nil
}

// appendValue takes bytes for a bytea, as lib/pq does: the column's type is not known.
func (st *copyStatement) appendValue(arg any) (err error) {
	if plain, err := driver.DefaultParameterConverter.ConvertValue(arg); err == nil {
		arg = plain
	}
	if b, ok := arg.([]byte); ok && b != nil {
		st.pending = hex.AppendEncode(append(st.pending, `\\x`...), b)
		return nil
	}
	var null bool
	if st.value, _, null, err = types.AppendValue(st.value[:0], untyped, arg); null {
		st.pending = append(st.pending, `\N`...)
		return nil
	}
	for _, b := range st.value {
		switch b {
		case '\\', '\t', '\n', '\r':
			st.pending = append(st.pending, '\\', copyEscapes[b])
		default:
			st.pending = append(st.pending, b)
		}
	}
	return err
}

var copyEscapes = [...]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// Close ends a COPY that is still taking rows, and keeps them.
func (st *copyStatement) Close() (err error) {
	if st.c.copy == st {
		_, err = st.Exec(nil)
	}
	return err
}

func (st *copyStatement) NumInput() int { return -1 }

func (st *copyStatement) Exec(args []driver.Value) (driver.Result, error) {
	return st.ExecContext(context.Background(), ordinals(args))
}

func (st *copyStatement) Query([]driver.Value) (driver.Rows, error) {
	return nil, errors.New("pglean: COPY FROM STDIN returns no rows; use Exec")
}
