package main

import (
	"cmp"
	"net/url"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pglean/pglean"
)

// connectCases connect from a parsed config and close. The last also asks who
// it is, which makes pglean look for a pooler.
func connectCases() []benchCase {
	return []benchCase{
		connecting("trust", trustedRole, "disable", false),
		connecting("scram", "", "disable", false),
		connecting("tls-scram", "", "require", false),
		connecting("scram-and-query", "", "disable", true),
	}
}

// connecting signs in as role, or as the usual user if that is empty.
func connecting(name, role, sslMode string, ask bool) benchCase {
	const sql = "select current_user::text"
	adjusted := func(s *site) *site {
		u, _ := url.Parse(s.url) // the lab made it
		query := u.Query()
		query.Set("sslmode", sslMode)
		u.RawQuery = query.Encode()
		if role != "" {
			u.User = url.User(role)
		}
		return &site{url: u.String(), observer: s.observer}
	}
	leanConfig := func(s *site) (*pglean.Config, error) { return adjusted(s).leanConfig("") }
	pgxConfig := func(s *site) (*pgxpool.Config, error) { return adjusted(s).pgxConfig() }
	return benchCase{name: "connect/" + name, ownServer: true, contenders: []contender{
		using("pglean", leanConfig, func(c *caller, config *pglean.Config) error {
			conn, err := pglean.ConnectConfig(c.ctx, config)
			if err != nil {
				return err
			}
			if !ask {
				return conn.Close()
			}
			user, err := pglean.One[string](c.ctx, conn, sql)
			return cmp.Or(err, conn.Close(), equal(user, config.User))
		}),
		using("pgx", pgxConfig, func(c *caller, config *pgxpool.Config) error {
			conn, err := pgx.ConnectConfig(c.ctx, config.ConnConfig)
			if err != nil {
				return err
			}
			if !ask {
				return conn.Close(c.ctx)
			}
			var user string
			err = conn.QueryRow(c.ctx, sql).Scan(&user)
			return cmp.Or(err, conn.Close(c.ctx), equal(user, config.ConnConfig.User))
		}),
	}}
}
