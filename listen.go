package pglean

import (
	"context"

	"github.com/pglean/pglean/notify"
)

type (
	// A Listener receives notifications on a connection of its own, which it
	// makes again when it is lost. It has Next, Events, Listen, Unlisten and
	// Close; see [notify.Listener].
	Listener = notify.Listener
	// An Event is a notification's Channel and Payload or, if Reconnected is set,
	// word that some may have been missed; see [notify.Event].
	Event = notify.Event
)

// Listen connects a [Listener] and listens to channels, whose names are taken
// literally. ctx bounds only this call.
func Listen(ctx context.Context, connString string, channels ...string) (*Listener, error) {
	config, err := ParseConfig(connString)
	if err != nil {
		return nil, err
	}
	return ListenConfig(ctx, config, channels...)
}

// ListenConfig is [Listen] with a parsed config.
func ListenConfig(ctx context.Context, config *Config, channels ...string) (*Listener, error) {
	return notify.Listen(ctx, config, channels...)
}

// Notify sends a notification, whose payload must be under 8,000 bytes. In a
// transaction it is sent at COMMIT, and not at all after a rollback.
func Notify(ctx context.Context, q Querier, channel, payload string) error {
	_, err := q.Exec(ctx, "SELECT pg_catalog.pg_notify($1, $2)", channel, payload)
	return err
}
