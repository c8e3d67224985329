package conn

import (
	"context"

	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

// What an adapter with a pool of its own, such as database/sql, needs of a Conn.

// An Argument, passed by pointer, is a value with a function that encodes it in
// place of [types.AppendValue].
type Argument struct {
	Value  any
	Append func(dst []byte, t *types.Type, value any) (out []byte, f types.Format, null bool, err error)
}

func appendArgument(dst []byte, t *types.Type, arg any) ([]byte, types.Format, bool, error) {
	if own, ok := arg.(*Argument); ok {
		return own.Append(dst, t, own.Value)
	}
	return types.AppendValue(dst, t, arg)
}

func unwrapArgument(arg any) any {
	if own, ok := arg.(*Argument); ok {
		return own.Value
	}
	return arg
}

// Describe prepares sql without running it and returns its number of parameters.
func Describe(ctx context.Context, c *Conn, sql string) (parameters int, err error) {
	err = c.hold(ctx, sql, func(s *Session) error {
		return s.attempt(func() error {
			st, err := s.described(sql)
			if err == nil {
				parameters = len(st.params)
			}
			return err
		})
	})
	return parameters, err
}

// Peek fails, without a round trip, if the server is known to have closed c.
func Peek(ctx context.Context, c *Conn) error {
	return c.hold(ctx, "Peek", func(s *Session) error {
		return s.attempt(func() error { return nil })
	})
}

// Sublet calls fn with a handle on c's session that ends when fn returns.
func Sublet(c *Conn, fn func(*Conn) error) error {
	handle := &Conn{s: c.s, lease: c.lease}
	defer handle.ended.Store(true)
	return fn(handle)
}

// LeftOpen reports, without waiting, whether c's last call is known to have
// ended inside a transaction.
func LeftOpen(c *Conn) bool {
	s := c.s
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Load()&(flagBusy|flagBackground) == 0 && s.cause == nil && s.server.status != wire.TxIdle
}

// Recycle readies c for another caller, without waiting: whatever transaction is
// or proves to be open is rolled back ahead of the next call. Settings stay. It
// reports false if c is of no more use.
func Recycle(c *Conn) bool {
	s := c.s
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.state.Load()
	recovering := state&flagBackground != 0
	if !s.usableLocked(c, state) || state&flagBusy != 0 || !recovering && s.cause != nil {
		return false
	}
	if recovering || s.inTransaction() {
		s.laterLocked(func() {
			s.chore(choreLimit, s.rollBack)
			s.tx.clear()
		})
	}
	return true
}
