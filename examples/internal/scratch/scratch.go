// Package scratch gives the examples a place to work that they leave clean.
package scratch

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/pglean/pglean"
	"github.com/pglean/pglean/internal/pgtest"
)

// Schema calls fn with a configuration whose search_path is a new schema, which
// is dropped afterwards. With an empty url it starts a server of its own.
func Schema(ctx context.Context, url string, fn func(config *pglean.Config, schema string) error) (err error) {
	if url == "" {
		server, startErr := pgtest.Start(ctx, pgtest.Options{})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, server.Stop()) }()
		url = server.URL()
	}
	config, err := pglean.ParseConfig(url)
	if err != nil {
		return err
	}
	admin, err := pglean.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, admin.Close()) }()

	schema := "pglean_" + strings.ToLower(rand.Text()) // needs no quoting
	if _, err := admin.Exec(ctx, "create schema "+schema); err != nil {
		return err
	}
	defer func() {
		_, dropErr := admin.Exec(context.WithoutCancel(ctx), "drop schema "+schema+" cascade")
		err = errors.Join(err, dropErr)
	}()
	config.Settings = append(config.Settings, pglean.Setting{Name: "search_path", Value: schema})
	return fn(config, schema)
}
