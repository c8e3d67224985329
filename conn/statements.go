package conn

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"slices"

	"github.com/pglean/pglean/cache"
	"github.com/pglean/pglean/internal/clock"
	"github.com/pglean/pglean/internal/script"
	"github.com/pglean/pglean/types"
)

const (
	// The server's memory for a statement is many times its text, which these bound.
	maxCachedBytes = 2 << 20
	maxCachedSQL   = 128 << 10
	// descriptionsKept is the cache's length under statement_cache=0, when it
	// holds nothing on the server.
	descriptionsKept = 256
)

// A Statement is what the server said about a text. Apart from parsed, which
// is its session's, it never changes.
type Statement struct {
	key     statementKey
	name    string // "" if it is parsed anew for each run
	parsed  bool   // the server has it under name
	params  []*types.Type
	oids    []uint32 // of params
	columns *types.Columns
	// signature is the description as sent: equal ones encode and decode alike.
	signature string
	shifts    bool // see shiftsScope
	calls     bool // it names a function that may be a user's
	dml       bool // see isDML; it cannot open a transaction
	lookedUp  bool // some type came from the catalog
	schema    *schema
	expires   clock.Time
}

type statementKey struct {
	sql   string
	scope uint64
	// bare marks a statement with no arguments whose rows nobody reads. It needs
	// no description, and so no round trip to prepare.
	bare bool
}

// statements is a session's cache of prepared statements.
type statements struct {
	lru     *cache.LRU[statementKey, *Statement]
	size    int
	named   bool     // they stay parsed on the server
	closing []string // evicted names, closed ahead of the next write
	closed  []string // those sent since the last ReadyForQuery

	parsed, parsing uint32 // the frequent controls that are prepared, or on their way
	sighted         *cache.Sieve
}

func (c *statements) init(size int) {
	c.named = size > 0
	if !c.named {
		size = descriptionsKept
	}
	c.size = size
	c.lru = cache.New(size, maxCachedBytes, func(_ statementKey, st *Statement) { c.close(st) })
}

func (c *statements) close(st *Statement) {
	if st.name != "" {
		c.closing = append(c.closing, st.name)
	}
}

func (c *statements) drop(st *Statement) {
	if _, ok := c.lru.Remove(st.key); ok {
		c.close(st)
	}
}

func (c *statements) forgetAll() {
	for _, st := range c.lru.All() {
		c.drop(st)
	}
	c.parsed, c.parsing = 0, 0
}

// confirm learns that the server has taken all that was sent.
func (c *statements) confirm() { c.parsed, c.parsing, c.closed = c.parsed|c.parsing, 0, c.closed[:0] }

// allowForSkipped follows an error, behind which the server skips Parse and Close.
func (c *statements) allowForSkipped() {
	if c.parsing = 0; len(c.closed) == 0 {
		return
	}
	inUse := map[string]bool{}
	for _, st := range c.lru.All() {
		inUse[st.name] = true
	}
	c.closing = append(c.closing, slices.DeleteFunc(c.closed, func(name string) bool { return inUse[name] })...)
	c.closed = c.closed[:0]
}

// seenBefore keeps texts that run once, as when a program writes its values
// into them, from pushing the rest out of the cache.
func (c *statements) seenBefore(sql string) bool {
	if c.sighted == nil {
		c.sighted = new(cache.Sieve)
	}
	return c.sighted.Seen(sql)
}

// cached returns the statement for key if it can still be trusted.
func (s *Session) cached(key statementKey) *Statement {
	st, ok := s.server.statements.lru.Get(key)
	if !ok {
		return nil
	}
	if s.call.began > st.expires || st.schema != s.connector.schema.Load() {
		s.server.statements.drop(st)
		return nil
	}
	return st
}

func unnamedStatement(key statementKey) *Statement {
	return &Statement{key: key, shifts: shiftsScope(key.sql), calls: script.Calls(key.sql), dml: isDML(key.sql)}
}

func (s *Session) newStatement(key statementKey) *Statement {
	st := unnamedStatement(key)
	st.schema, st.expires = s.connector.schema.Load(), clock.After(s.call.began, StatementLifetime)
	if s.server.statements.named && len(key.sql) <= maxCachedSQL {
		st.name = statementName(key)
	}
	return st
}

func (s *Session) keep(st *Statement) {
	if len(st.key.sql) <= maxCachedSQL {
		s.server.statements.lru.Put(st.key, st, len(st.key.sql)+len(st.signature))
	}
}

// distrust drops what may have made st fail, and asks for another attempt.
func (s *Session) distrust(st *Statement) {
	s.server.statements.drop(st)
	if st.lookedUp {
		st.schema.catalog.Store(nil)
	}
	s.try.stale = true
}

// statementName never gives two texts one name, even among a pooler's clients,
// and gives one text the same name on all of a pool's connections.
func statementName(key statementKey) string {
	data := binary.BigEndian.AppendUint64(append(make([]byte, 0, 512), key.sql...), key.scope)
	if key.bare {
		data = append(data, 0)
	}
	sum := sha256.Sum256(data)
	return string(base32.HexEncoding.AppendEncode(append(data[:0], "pglean_"...), sum[:10]))
}
