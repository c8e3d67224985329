version: "2"
run:
  build-tags: [pgbouncer, adoption]
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  settings:
    errcheck:
      exclude-functions: # these always return nil
        - (*github.com/pglean/pglean/conn.Conn).Close
        - (*github.com/pglean/pglean/notify.Listener).Close
        - (*github.com/pglean/pglean/pool.Pool).Close
        - (*github.com/pglean/pglean/pool.Registry).Close
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
