package pgtest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pglean/pglean/internal/backoff"
)

// Standby starts a hot standby that streams from s, with the same options and
// CA. Stop it before s.
func (s *Server) Standby(ctx context.Context) (*Server, error) {
	return launch(ctx, s.options, func(standby *Server) error {
		standby.CA = s.CA
		_, err := output(command(ctx, s.install.program("pg_basebackup"), "--dbname", s.URL(),
			"--pgdata", standby.DataDir(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
		if err != nil {
			return err
		}
		return giveToServer(standby.DataDir())
	})
}

// CatchUp waits until the standby s has replayed all that primary has written.
func (s *Server) CatchUp(ctx context.Context, primary *Server) error {
	position, err := primary.Psql("select pg_current_wal_lsn()")
	if err != nil {
		return err
	}
	for {
		done, err := s.Psql(fmt.Sprintf("select pg_last_wal_replay_lsn() >= '%s'", position))
		if err != nil || done == "t" {
			return err
		}
		if err := backoff.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// Promote turns a standby into a primary, and waits until it takes writes.
func (s *Server) Promote() error {
	promoted, err := s.Psql("select pg_promote()")
	if err == nil && promoted != "t" {
		return errors.New("pgtest: the standby was not promoted within a minute")
	}
	return err
}
