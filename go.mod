module github.com/pglean/pglean

go 1.26.0

require (
	github.com/fergusstrange/embedded-postgres/v2 v2.0.1
	github.com/google/go-cmp v0.7.0
)

tool github.com/fergusstrange/embedded-postgres/v2/cmd/embedded-postgres
