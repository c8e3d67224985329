package main

import (
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"

	"github.com/pglean/pglean/sqldriver"
)

// sqlCases run the same database/sql code over each driver.
func sqlCases() []benchCase {
	return []benchCase{
		{name: "sql/read", contenders: onDrivers(sqlOpen("pglean"), plainDB, sqlRead)},
		{name: "sql/read-prepared", contenders: onDrivers(sqlOpen("pglean"), prepareRead, sqlReadPrepared)},
		{name: "sql/read-inlined", contenders: onDrivers(sqlOpen("pglean"), plainDB, sqlReadInlined)},
		{name: "sql/read-128-callers", callers: 128, contenders: onDrivers(sqlOpen("pglean"), plainDB, sqlRead)},
		{name: "sql/10000-rows", contenders: onDrivers(sqlOpen("pglean"), plainDB, sqlReadAll)},
		{name: "sql/write", schema: counterSchema, audit: sumCounters, contenders: onDrivers(sqlOpen("pglean"), plainDB, sqlWrite)},
		{name: "sql/tx", schema: counterSchema, audit: sumCounters, contenders: onDrivers(sqlOpen("pglean"), plainDB, sqlTx)},
		{name: "sql/on-pool", contenders: onDrivers(sqlOnPool, plainDB, sqlRead)},
		{name: "sql/on-pool-write", schema: counterSchema, audit: sumCounters, contenders: onDrivers(sqlOnPool, plainDB, sqlWrite)},
		{name: "sql/on-pool-128-callers", callers: 128, contenders: onDrivers(sqlOnPool, plainDB, sqlRead)},
		{name: "sql/on-pool-128-callers-1ms", callers: 128, roundTrip: time.Millisecond, contenders: onDrivers(sqlOnPool, plainDB, sqlRead)},
	}
}

type sqlOpener func(*site) (*sql.DB, error)

func sqlOpen(driver string) sqlOpener {
	return func(s *site) (*sql.DB, error) {
		db, err := sql.Open(driver, s.url)
		if err == nil {
			db.SetMaxOpenConns(poolSize)
			db.SetMaxIdleConns(poolSize)
			s.onClose(func() { _ = db.Close() })
		}
		return db, err
	}
}

func sqlOnPool(s *site) (*sql.DB, error) {
	pool, err := leanPool("")(s)
	if err != nil {
		return nil, err
	}
	db := sqldriver.OpenDB(pool)
	s.onClose(func() { _ = db.Close() })
	return db, nil
}

// onDrivers runs op on the handle that ready makes of each driver's DB.
func onDrivers[H any](lean sqlOpener, ready func(*sql.DB) (H, error), op func(*caller, H) error) []contender {
	on := func(name string, open sqlOpener) contender {
		return using(name, func(s *site) (handle H, err error) {
			db, err := open(s)
			if err != nil {
				return handle, err
			}
			return ready(db)
		}, op)
	}
	return []contender{on("pglean", lean), on("pgx", sqlOpen("pgx")), on("lib/pq", sqlOpen("postgres"))}
}

func plainDB(db *sql.DB) (*sql.DB, error)       { return db, nil }
func prepareRead(db *sql.DB) (*sql.Stmt, error) { return db.Prepare(selectAccount) }

// A sqlAccount takes its UUID as text, which is how every driver hands it over.
type sqlAccount struct {
	account
	token string
}

func (a *sqlAccount) scanAndCheck(scan func(...any) error, id int64) error {
	if err := scan(&a.ID, &a.Name, &a.Email, &a.Age, &a.Balance, &a.Active, &a.Created, &a.token); err != nil {
		return err
	}
	if len(a.token) != 36 {
		return wrong(a.token, "a UUID")
	}
	if _, err := hex.Decode(a.Token[10:], []byte(a.token[24:])); err != nil {
		return err
	}
	return a.check(id)
}

func sqlRead(c *caller, db *sql.DB) error {
	id := c.someID()
	return new(sqlAccount).scanAndCheck(db.QueryRowContext(c.ctx, selectAccount, id).Scan, id)
}

func sqlReadPrepared(c *caller, read *sql.Stmt) error {
	id := c.someID()
	return new(sqlAccount).scanAndCheck(read.QueryRowContext(c.ctx, id).Scan, id)
}

// sqlReadInlined writes its values into the text, as bun does, so no text recurs.
func sqlReadInlined(c *caller, db *sql.DB) error {
	id := c.someID()
	text := fmt.Sprintf("%s where id = %d and id > -%d", selectAccounts, id, c.random.Int64())
	return new(sqlAccount).scanAndCheck(db.QueryRowContext(c.ctx, text).Scan, id)
}

func sqlReadAll(c *caller, db *sql.DB) error {
	rows, err := db.QueryContext(c.ctx, selectAccounts+" where id > $1 order by id", 0)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	var a sqlAccount
	var id int64
	for scan := rows.Scan; rows.Next(); {
		id++
		if err := a.scanAndCheck(scan, id); err != nil {
			return err
		}
	}
	return errors.Join(rows.Err(), equal(id, accountCount))
}

func sqlWrite(c *caller, db *sql.DB) error {
	return c.wroteOne(db.ExecContext(c.ctx, bumpCounter, c.someID()))
}

func sqlTx(c *caller, db *sql.DB) error {
	tx, err := db.BeginTx(c.ctx, nil)
	if err != nil {
		return err
	}
	if err := c.wroteOne(tx.ExecContext(c.ctx, bumpCounter, c.someID())); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

func (c *caller) wroteOne(result sql.Result, err error) error {
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	return c.wroteRows(rows, 1, err)
}
