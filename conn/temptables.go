package conn

import (
	"hash/maphash"
	"math/rand/v2"
	"slices"

	"github.com/pglean/pglean/internal/script"
)

// tempTables is the part of a scope that stands for temporary tables, which
// hide others of their name. The same texts make the same tables, so work that
// repeats them keeps its statements. Where the tables are in doubt, it moves to
// a scope that was never used.
type tempTables struct {
	lasting, untilCommit uint64   // hashes of the texts that made them
	seen                 []uint64 // the latest in lasting, which IF NOT EXISTS may repeat
	inTx                 bool     // they changed in this transaction
	vague                bool     // and any of them may be gone at its end
}

func (t *tempTables) scope() uint64 { return t.lasting + t.untilCommit }

// noteCreate reports whether sql makes something temporary.
func (t *tempTables) noteCreate(sql string) bool {
	const remembered = 16
	temporary, dropsAtCommit := script.Temporary(sql)
	switch hash := maphash.String(scopeSeed, sql); {
	case !temporary:
		return false
	case dropsAtCommit:
		t.untilCommit += hash
	case !slices.Contains(t.seen, hash):
		t.lasting += hash
		t.seen = append(t.seen[max(0, len(t.seen)-remembered):], hash)
	}
	t.inTx = true
	return true
}

// loseTrack allows for any change, now and when the transaction ends.
func (t *tempTables) loseTrack() { t.lasting, t.seen, t.inTx, t.vague = rand.Uint64(), nil, true, true }

// drop allows for any of the tables being gone.
func (t *tempTables) drop() {
	if t.scope() != 0 {
		t.lasting, t.seen, t.inTx = rand.Uint64(), nil, true
	}
}

func (t *tempTables) commit() {
	if t.untilCommit = 0; t.vague {
		t.drop()
	}
}

// rollBack is also for an error, which ends or fails the transaction.
func (t *tempTables) rollBack() {
	if t.inTx {
		t.drop()
	}
}
