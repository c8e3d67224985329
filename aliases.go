package pglean

import (
	"github.com/pglean/pglean/conn"
	"github.com/pglean/pglean/conninfo"
	"github.com/pglean/pglean/pool"
)

type (
	// Querier is what the query functions run on: a Pool, Conn, Tx or Tenant.
	// Embed one to wrap it; a fake answers Query with [Supply].
	Querier = conn.Querier
	// Receiver takes a query's rows, inside [Querier]'s Query method.
	Receiver = conn.Receiver
	// Pool lends connections with clean sessions. See [pool.Pool] for its methods.
	Pool = pool.Pool
	// Stats is a snapshot of a pool.
	Stats = pool.Stats
	// Conn is one connection. See [conn.Conn] for its methods.
	Conn = conn.Conn
	// Tx is a transaction or a savepoint. See [conn.Tx] for its methods.
	Tx = conn.Tx
	// TxOptions is a transaction's isolation level, settings and retries.
	TxOptions = conn.TxOptions
	// Tag is the server's summary of a finished statement.
	Tag = conn.Tag
	// Batch is statements that share one round trip and one transaction. Fill it
	// with its Exec method, [QueueOne] and [QueueAll].
	Batch = conn.Batch
	// Config is a parsed connection string and the settings that only code can give.
	Config = conn.Config

	// Setting is a session setting in a Config.
	Setting = conninfo.Setting
	// Host is a server in a Config.
	Host = conninfo.Host
	// Secret is a string that never prints, such as a Config's password.
	Secret = conninfo.Secret

	// Observer is handed each operation to run, so that it can trace or count it.
	Observer = conn.Observer
	// Operation is what an Observer is about to run.
	Operation = conn.Operation

	// Registry keeps one pool per configuration. See [pool.Registry] for its methods.
	Registry = pool.Registry
	// RegistryConfig is a registry's limits.
	RegistryConfig = pool.RegistryConfig
	// RegistryStats is a snapshot of a registry.
	RegistryStats = pool.RegistryStats
	// Tenant is one connection string of a registry, as a Querier.
	Tenant = pool.Tenant
)

// The isolation levels of [TxOptions].
const (
	ReadCommitted  = conn.ReadCommitted
	RepeatableRead = conn.RepeatableRead
	Serializable   = conn.Serializable
)
