package conn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/wire"
)

// Script runs the statements in source one at a time, on one connection, as
// psql does with ON_ERROR_STOP. See pglean.Script.
func Script(ctx context.Context, q Querier, source string) error {
	if at := strings.IndexByte(source, 0); at >= 0 {
		return fmt.Errorf("%w at %s; is the file UTF-16 rather than UTF-8?", errNUL, wire.Place(source[:at], at))
	}
	return q.Use(ctx, func(c *Conn) error {
		var inTx, standardStrings bool
		err := c.hold(ctx, "Script", func(s *Session) error {
			inTx, standardStrings = s.inTransaction(), s.standardStrings()
			return nil
		})
		if err != nil {
			return err
		}
		statements, err := script.Split(source, standardStrings)
		if err != nil {
			return fmt.Errorf("pglean: %w", err)
		}
		for _, statement := range statements {
			if _, err = c.Exec(ctx, statement.SQL); err != nil {
				if e, ok := err.(*wire.Error); !ok || !wire.Locate(e, source, statement.Offset) {
					err = fmt.Errorf("%w in the statement at %s", err, wire.Place(source, statement.Offset))
				}
				break
			}
		}
		if inTx {
			return err
		}
		return c.endScript(ctx, err)
	})
}

// endScript rolls back a transaction that the script opened and did not end.
func (c *Conn) endScript(ctx context.Context, err error) error {
	if err == nil {
		open, _ := c.InTransaction(context.WithoutCancel(ctx))
		if !open {
			return nil
		}
		err = errors.New("pglean: the script ended inside a transaction, which was rolled back; it lacks a COMMIT")
	}
	c.undoInBackground(ctx, func() {}, func(s *Session) { s.chore(0, s.rollBack) })
	return err
}
