package conn

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/types"
	"github.com/pglean/pglean/wire"
)

// A batchRun sends a batch in as few segments as it can. A segment ends where
// the next statement must be described, and all share one implicit transaction.
type batchRun struct {
	s      *Session
	items  []*Request
	commit bool

	answered int    // items whose answers have been read
	shift    uint64 // what the items sent so far did to the scope, which the server reports only at the end
	// unsettling is set if the segment has an item that may outdate cached statements.
	unsettling bool
	rows       int64
	refusal    *BatchError // the first by a Receiver

	stale      map[int]staleResult // by item
	staleBytes int
}

func (r *batchRun) exchange() (err error) {
	s := r.s
	*r = batchRun{s: s, items: r.items, commit: r.commit}
	defer func() {
		if err != nil && s.try.stale {
			r.forgetStatements()
		}
	}()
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
		if key := r.keyFor(r.items[next]); !key.bare && !r.unsettling {
			described = s.newStatement(key)
			s.appendDescribe(described)
		}
		s.try.held = next > 0
		s.try.effect = s.try.effect || !onlyDML(r.items[r.answered:next]) // any other statement may commit before the Sync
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

// forgetStatements spares each stale statement an attempt of its own.
func (r *batchRun) forgetStatements() {
	for _, req := range r.items {
		if st := r.s.cached(r.s.keyFor(req)); st != nil {
			r.s.distrust(st)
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

// noteSent allows for what an item that is not plain DML does to those behind it.
func (r *batchRun) noteSent(req *Request) {
	s := r.s
	r.shift = shifted(r.shift, req.SQL, req.Args)
	switch script.Keyword(req.SQL) {
	case "alter", "create", "drop", "deallocate", "discard":
		r.unsettling = true
	case "do":
		r.unsettling = r.unsettling || mentionsDDL(req.SQL)
	case "commit", "end", "rollback", "abort":
		if s.inTransaction() || s.server.changedDDL || s.server.scope.local.tables.inTx {
			r.shift = rand.Uint64() // there is no telling what it undoes
		}
	default:
		r.unsettling = r.unsettling || selectsIntoTemp(req.SQL)
	}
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
	r.unsettling = false
	for i := r.answered; i < len(r.items); i++ {
		req := r.items[i]
		key := r.keyFor(req)
		if previous == nil || previous.key.sql != key.sql || previous.key.bare != key.bare {
			if r.unsettling && (!key.bare || isDML(req.SQL)) {
				return i, nil // the cache hears of the change from its answer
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
			r.noteSent(req)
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
		if err := r.receive(*item, changed); err != nil {
			return r.blame(r.answered, err)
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
func (r *batchRun) receive(req Request, changed []wire.Field) error {
	s := r.s
	if changed != nil && !s.replan(req.Rows, changed) {
		return r.hold(&req, changed, nil)
	}
	switch stopped, err := s.readRows(&req); {
	case stopped != nil && errors.Is(err, types.ErrStale):
		return r.hold(&req, changed, stopped)
	case stopped != nil:
		r.refuse(r.answered, err)
		req.Rows = nil
		_, err = s.readRows(&req)
		return err
	case err != nil || req.Rows == nil:
		return err
	}
	r.refuse(r.answered, req.Rows.End())
	return nil
}

func (r *batchRun) hold(req *Request, changed []wire.Field, first []byte) error {
	result, err := r.s.holdStale(req, changed, first, maxRedecoded-r.staleBytes)
	if r.stale == nil {
		r.stale = map[int]staleResult{}
	}
	r.stale[r.answered], r.staleBytes = result, r.staleBytes+len(result.rows)
	return err
}

// end delivers what was held back, once the batch has succeeded, and returns the
// first refusal.
func (r *batchRun) end() error {
	for index, result := range r.stale {
		err := r.s.finish(r.s.deliverStale(result))
		if err == nil {
			err = result.receiver.End()
		}
		if err != nil && (r.s.cause != nil || r.s.call.abandoned) {
			return r.s.verdict(r.blame(index, err))
		}
		r.refuse(index, err)
	}
	if r.refusal == nil {
		return nil
	}
	return r.refusal
}

func (r *batchRun) refuse(index int, err error) {
	if err != nil && (r.refusal == nil || index < r.refusal.Index) {
		r.refusal = &BatchError{Index: index, SQL: r.items[index].SQL, Err: err}
	}
}

func (r *batchRun) blame(index int, err error) error {
	return &BatchError{Index: index, SQL: r.items[index].SQL, Err: err}
}
