package pglean

import (
	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/pool"
)

type (
	// Querier is what the query functions run on: a Pool, Conn, Tx or Tenant. Its
	// methods are Exec, Query and Use; see [conn.Querier]. Embed one to wrap it.
	// A fake answers Query with [Supply].
	Querier = conn.Querier
	// Receiver takes a query's rows, inside [Querier]'s Query method.
	Receiver = conn.Receiver
	// Pool lends connections with clean sessions. It has Exec, Tx, TxWith, Use,
	// Ping, Stats, Close and Shutdown; see [pool.Pool].
	Pool = pool.Pool
	// Stats is a snapshot of a pool: Size, Idle, Waiting and more; see [pool.Stats].
	Stats = pool.Stats
	// Conn is one connection. It has Exec, Tx, TxWith, Ping, Timeout, SetTimeout,
	// Revive and Close; see [conn.Conn].
	Conn = conn.Conn
	// Tx is a transaction or a savepoint. It has Exec, and Tx for a savepoint;
	// see [conn.Tx].
	Tx = conn.Tx
	// TxOptions has a transaction's Isolation, ReadOnly, Deferrable, Settings and
	// Retries; see [conn.TxOptions].
	TxOptions = conn.TxOptions
	// Isolation is an isolation level, such as [Serializable].
	Isolation = conn.Isolation
	// Tag is the server's summary of a finished statement, with RowsAffected;
	// see [conn.Tag].
	Tag = conn.Tag
	// Batch is statements that share one round trip and one transaction. Fill it
	// with its Exec method, [QueueOne] and [QueueAll], and send it with Run or
	// Commit; see [conn.Batch].
	Batch = conn.Batch
	// Config is a parsed connection string, whose fields are [conninfo.Config]'s,
	// with the Observer, Logger and OnNotice of [conn.Config].
	Config = conn.Config

	// Setting is a session setting in a Config.
	Setting = conninfo.Setting
	// Host is a server in a Config.
	Host = conninfo.Host
	// Secret is a string that never prints, such as a Config's password.
	Secret = conninfo.Secret

	// Observer is handed each operation to run, so that it can trace or count it.
	Observer = conn.Observer
	// Operation is what an Observer is about to run, with its Kind and SQL; see
	// [conn.Operation].
	Operation = conn.Operation
	// OperationKind tells operations apart, as [KindStatement] and its like.
	OperationKind = conn.OperationKind

	// Registry keeps one pool per configuration. It has Tenant, Use, Warm, Stats
	// and Close; see [pool.Registry].
	Registry = pool.Registry
	// RegistryConfig has a registry's MaxPools, MaxAge, MaxIdle and MaxConns; see
	// [pool.RegistryConfig].
	RegistryConfig = pool.RegistryConfig
	// TenantStats is one pool in RegistryStats; see [pool.TenantStats].
	TenantStats = pool.TenantStats
	// RegistryStats is a snapshot of a registry; see [pool.RegistryStats].
	RegistryStats = pool.RegistryStats
	// Tenant is one connection string of a registry, as a Querier; see [pool.Tenant].
	Tenant = pool.Tenant
)

// The isolation levels of [TxOptions].
const (
	ReadCommitted  = conn.ReadCommitted
	RepeatableRead = conn.RepeatableRead
	Serializable   = conn.Serializable
)

// The kinds of [Operation].
const (
	KindStatement = conn.KindStatement
	KindBatch     = conn.KindBatch
	KindCopy      = conn.KindCopy
	KindBegin     = conn.KindBegin
	KindCommit    = conn.KindCommit
	KindRollback  = conn.KindRollback
)
