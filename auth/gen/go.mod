module github.com/pglean/pglean/auth/gen

go 1.26.0

require (
	github.com/xdg-go/stringprep v1.0.4
	golang.org/x/text v0.41.0
)
