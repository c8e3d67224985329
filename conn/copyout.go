package conn

import (
	"bufio"
	"context"
	"io"

	"github.com/pglean/pglean/wire"
)

// CopyOut runs sql, a COPY ... TO STDOUT, writes its output to w and returns
// the number of rows. If w fails, the statement is cancelled.
func CopyOut(ctx context.Context, q Querier, w io.Writer, sql string) (int64, error) {
	return runCopy(ctx, q, sql, func(s *Session) error {
		if err := s.appendCopy(sql); err != nil {
			return err
		}
		// The Sync waits until w has everything: COPY (DELETE ... RETURNING) must
		// not commit rows that went nowhere.
		if err := s.flush(); err != nil {
			return err
		}
		if err := s.awaitCopy(sql, wire.CopyOutResponse, "COPY ... TO STDOUT"); err != nil {
			return err
		}
		buffered := bufio.NewWriterSize(w, firstCopyChunk)
		for {
			kind, body, err := s.next()
			if err != nil {
				return err
			}
			switch kind {
			case wire.CopyData:
				_, err = buffered.Write(body)
			case wire.CopyDone:
				err = buffered.Flush()
			case wire.CommandComplete:
				s.try.effect = true
				return s.finish(nil)
			default:
				return s.outOfTurn(kind)
			}
			if err != nil {
				s.call.abandoned = true
				return err
			}
		}
	})
}
