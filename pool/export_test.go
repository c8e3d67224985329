package pool

import "github.com/pglean/pglean/internal/clock"

// WouldGroup reports whether sql, if it had to wait now, could join a group.
func WouldGroup(p *Pool, sql string) bool {
	return Shares(p, sql) && p.sharing.admits(p.sharing.find(sql), clock.Now())
}
