package conn

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// A Batch is statements that travel together: one round trip once they are
// cached. They are atomic: if the server refuses one, none takes effect. The
// zero value is an empty batch, and a batch can run many times.
type Batch struct {
	items []*Request
	// spare is the rest of the latest allocation. Items never move: copying them
	// as a slice grows would leave more garbage than running them does.
	spare []Request
}

// A BatchError says which statement of a batch failed.
type BatchError struct {
	Index int // from 0
	SQL   string
	Err   error
}

// Error names the statement by its number, from 1, and its first line.
func (e *BatchError) Error() string {
	return fmt.Sprintf("pglean: batch statement %d (%s): %v", e.Index+1, firstLine(e.SQL), e.Err)
}

// Unwrap returns Err.
func (e *BatchError) Unwrap() error { return e.Err }

// Exec queues a statement whose rows are discarded.
func (b *Batch) Exec(sql string, args ...any) { b.Query(nil, sql, args...) }

// Query queues a statement whose rows go to rows. It is what QueueOne and
// QueueAll call.
func (b *Batch) Query(rows Receiver, sql string, args ...any) {
	if len(b.spare) == 0 {
		b.spare = make([]Request, min(max(len(b.items), 4), 32))
		b.items = slices.Grow(b.items, len(b.spare))
	}
	b.spare[0] = Request{SQL: sql, Args: args, Rows: rows}
	b.items, b.spare = append(b.items, &b.spare[0]), b.spare[1:]
}

// Len returns the number of statements queued.
func (b *Batch) Len() int { return len(b.items) }

// Tag returns the tag of the statement at index i, after a successful run.
func (b *Batch) Tag(i int) Tag { return b.items[i].tag }

// Run sends the batch and fills in its results. An error about one statement
// is a [*BatchError]. As with a lone statement, an error that arises in the
// client from rows, such as ErrNoRows, undoes nothing.
func (b *Batch) Run(ctx context.Context, q Querier) error {
	if len(b.items) == 0 {
		return nil
	}
	lender, ok := q.(interface{ lendsForOneUse(Querier) bool })
	alone := ok && lender.lendsForOneUse(q)
	return q.Use(ctx, func(c *Conn) error {
		err := b.run(ctx, c, alone, nil)
		if err == nil && alone && LeftOpen(c) {
			return errLeftOpen
		}
		return err
	})
}

// Commit is Run as the last step of tx, with COMMIT in the same round trip.
// After it, tx is closed.
func (b *Batch) Commit(ctx context.Context, tx *Tx) error {
	if tx.savepoint != "" {
		return errors.New("pglean: only the outermost transaction can be committed by a batch")
	}
	if len(b.items) == 0 {
		return Commit(ctx, tx)
	}
	return tx.conn.observe(ctx, Operation{Kind: KindCommit, SQL: commit.sql}, func(ctx context.Context) error {
		return b.run(ctx, &tx.conn, false, tx)
	})
}

func (b *Batch) run(ctx context.Context, c *Conn, alone bool, committing *Tx) error {
	op := Operation{Kind: KindBatch, SQL: b.items[0].SQL}
	if c.s.connector.config.Observer != nil {
		for i := range b.items {
			op.Batch = append(op.Batch, b.items[i].SQL)
		}
	}
	_, err := c.do(ctx, op, func(s *Session) (Tag, error) {
		r := batchRun{s: s, items: b.items, commit: committing != nil}
		s.call.alone = alone
		if s.call.committing = r.commit; r.commit {
			if err := s.txFailure(); err != nil {
				return Tag{}, err
			}
		}
		if err := s.attempt(r.exchange); err != nil {
			return Tag{}, err
		}
		if r.commit {
			committing.committed = true
			committing.end()
		}
		return Tag{Command: "BATCH", Rows: r.rows}, r.end()
	})
	return err
}
