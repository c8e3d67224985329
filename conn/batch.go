package conn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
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
		return Tag{Command: "BATCH", Rows: r.rows}, r.receiverErr
	})
	return err
}

// A batchRun sends a batch in as few segments as it can. A segment ends where
// the next statement must be described, and all share one implicit transaction.
type batchRun struct {
	s      *Session
	items  []*Request
	commit bool

	answered    int    // items whose answers have been read
	shift       uint64 // what the items sent so far did to the scope, which the server reports only at the end
	rows        int64
	receiverErr error
}

func (r *batchRun) exchange() error {
	s := r.s
	r.answered, r.shift, r.rows, r.receiverErr = 0, 0, 0, nil
	s.try.pipelined = true
	for i := range len(r.items) - 1 {
		if err := s.checkFollowed(r.items[i].SQL); err != nil {
			return r.blame(i, err)
		}
	}
	if err := r.describeLeading(); err != nil {
		return err
	}
	var described *Statement // of the next item, which the cache may be too small to keep
	for {
		next, err := r.appendSegment(described)
		if err != nil {
			return err
		}
		if next == len(r.items) {
			return r.sendLast()
		}
		// Describe now unless what went before may change the answer's scope.
		described = nil
		if key := r.keyFor(r.items[next]); !key.bare && (next == r.answered || !changesSchema(r.items[next-1].SQL)) {
			described = s.newStatement(key)
			s.appendDescribe(described)
		}
		s.try.held = next > 0
		s.try.effect = !onlyDML(r.items[:next]) // any other statement may commit before the Sync
		if err := s.flush(); err != nil {
			return err
		}
		if err := r.read(next); err != nil {
			return err
		}
		if described != nil {
			if err := s.awaitDescriptions(true, described); err != nil {
				return r.blame(next, err)
			}
		}
	}
}

func (r *batchRun) keyFor(req *Request) statementKey {
	key := r.s.keyFor(req)
	key.scope += r.shift
	return key
}

func onlyDML(sent []*Request) bool {
	return !slices.ContainsFunc(sent, func(item *Request) bool { return !item.statement.dml })
}

func changesSchema(sql string) bool {
	keyword := script.Keyword(sql)
	return keyword == "alter" || keyword == "create" || keyword == "drop"
}

// describeLeading describes, in one round trip, the unknown statements that
// come before any that could make a table or a setting for them.
func (r *batchRun) describeLeading() error {
	s := r.s
	var unknown []*Statement
	for i := range r.items {
		req := r.items[i]
		if i > 0 && req.SQL == r.items[i-1].SQL {
			continue
		}
		key := s.keyFor(req)
		st := s.cached(key)
		if st != nil && !st.shifts {
			continue
		}
		if st != nil || !isDML(req.SQL) || shiftsScope(req.SQL) || checkSQL(req.SQL) != nil || len(unknown) == s.server.statements.size {
			break
		}
		if !key.bare && !slices.ContainsFunc(unknown, func(st *Statement) bool { return st.key == key }) {
			unknown = append(unknown, s.newStatement(key))
		}
	}
	if len(unknown) < 2 {
		return nil // a lone one is described in its turn
	}
	err := s.prepare(false, unknown...)
	if failed := slices.IndexFunc(unknown, func(st *Statement) bool { return st.signature == "" }); err != nil && failed >= 0 {
		return r.blame(slices.IndexFunc(r.items, func(item *Request) bool { return item.SQL == unknown[failed].key.sql }), err)
	}
	return err
}

// appendSegment appends items until one has no description, and returns its index.
func (r *batchRun) appendSegment(described *Statement) (next int, err error) {
	s := r.s
	if err := s.start(); err != nil {
		return 0, err
	}
	previous := described
	for i := r.answered; i < len(r.items); i++ {
		req := r.items[i]
		key := r.keyFor(req)
		if previous == nil || previous.key.sql != key.sql || previous.key.bare != key.bare {
			if i > r.answered && !key.bare && previous.key.bare && changesSchema(previous.key.sql) {
				return i, nil // the cache hears of the change from its tag
			}
			previous = s.cached(key)
		}
		req.reused = previous != nil && previous != described
		if previous == nil {
			if err := checkSQL(req.SQL); err != nil {
				return 0, r.blame(i, err)
			}
			if !key.bare {
				return i, nil
			}
			previous = s.bareStatement(key)
		}
		req.statement = previous
		if err := s.appendRequest(req); err != nil {
			return 0, r.blame(i, err)
		}
		if previous.shifts || !previous.dml {
			r.shift = shifted(r.shift, req.SQL, req.Args)
		}
	}
	return len(r.items), nil
}

func (r *batchRun) sendLast() error {
	s := r.s
	if r.commit {
		s.appendTrailer(&control{sql: commit.sql})
	}
	if err := s.launch(); err != nil {
		return err
	}
	s.try.last = s.call.alone && onlyDML(r.items)
	if err := s.sync(); err != nil {
		return err
	}
	if err := r.read(len(r.items)); err != nil {
		return err
	}
	if r.commit {
		s.pipe.ours.all = 1
	}
	return s.finish(nil)
}

// read takes the answers of the items before end.
func (r *batchRun) read(end int) error {
	s := r.s
	for ; r.answered < end; r.answered++ {
		item := r.items[r.answered]
		s.call.sql = item.SQL
		changed, err := s.readHead(item)
		if err != nil {
			return r.blame(r.answered, err)
		}
		s.try.spent = true
		refusal, err := r.receive(*item, changed)
		if err != nil {
			return r.blame(r.answered, err)
		}
		if refusal != nil && r.receiverErr == nil {
			r.receiverErr = r.blame(r.answered, hideStale(refusal))
		}
		item.tag = s.try.tag
		if command := item.tag.Command; command == "COMMIT" || command == "PREPARE TRANSACTION" || command == "CALL" || command == "DO" && mentions(item.SQL, "commit", "call") {
			s.call.wasIdle = false // what may have committed must not run again
		}
		r.rows += item.tag.Rows
	}
	return nil
}

// receive reads one item's rows to their end, even if its Receiver refuses them.
func (r *batchRun) receive(req Request, changed []wire.Field) (refusal, err error) {
	s := r.s
	if changed != nil {
		columns, _ := s.resolveNow(changed)
		_, refusal = req.Rows.Plan(columns)
	}
	if refusal == nil {
		stopped, err := s.readRows(&req)
		switch {
		case stopped != nil:
			refusal = err
		case err != nil || req.Rows == nil:
			return nil, err
		default:
			return req.Rows.End(), nil
		}
	}
	if errors.Is(refusal, types.ErrStale) {
		s.connector.schemaChanged()
	}
	req.Rows = nil
	_, err = s.readRows(&req)
	return refusal, err
}

func (r *batchRun) blame(index int, err error) error {
	return &BatchError{Index: index, SQL: r.items[index].SQL, Err: err}
}
