version: "2"

run:
  build-tags: [interop]

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    testifylint:
      disable: [float-compare, require-error]
    # Imports point down the table in docs/architecture.md. Each rule lists the
    # project's packages that one may import; depguard takes the longest match.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["**/algorithms/*", "**/expiry/*", "**/bench/*", "**/internal/{clock,cpu,glob,resp}/*"]
          deny: &project
            - pkg: github.com/rlserver/rlserver
              desc: imports point down the table in docs/architecture.md
        shards:
          list-mode: lax
          files: ["**/shards/*"]
          allow:
            - github.com/rlserver/rlserver/algorithms
            - github.com/rlserver/rlserver/internal/cpu
          deny: *project
        limiter:
          list-mode: lax
          files: ["**/internal/limiter/*"]
          allow:
            - github.com/rlserver/rlserver/algorithms
            - github.com/rlserver/rlserver/internal/limiter
            - github.com/rlserver/rlserver/internal/property
            - github.com/rlserver/rlserver/internal/resp
            - github.com/rlserver/rlserver/shards
          deny: *project
        compat:
          list-mode: lax
          files: ["**/internal/compat/**"]
          deny:
            - pkg: github.com/rlserver/rlserver/server
              desc: imports point down the table in docs/architecture.md

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rlserver/rlserver]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
