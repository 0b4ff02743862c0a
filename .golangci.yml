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
  exclusions:
    rules:
      - {path: _test\.go, linters: [modernize], text: stringsbuilder}
  settings:
    modernize:
      disable: [slicesbackward] # It panics on some loops in this version of the linter.
    testifylint:
      disable: [float-compare, require-error]
    # Imports point down the table in docs/architecture.md. Each rule keeps one row from the rows below it.
    depguard:
      rules:
        server:
          files: ["!$test", "**/internal/{tools,resp,http,envoy,redis,cluster,core,storage,base}/**", "**/{shards,expiry,algorithms,client}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/server, desc: it is a higher row}]
        tools:
          files: ["!$test", "**/internal/{resp,http,envoy,redis,cluster,core,storage,base}/**", "**/{shards,expiry,algorithms,client}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/tools, desc: it is a higher row}]
        resp:
          files: ["!$test", "**/internal/{http,envoy,redis,cluster,core,storage,base}/**", "**/{shards,expiry,algorithms,client}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/resp, desc: it is a higher row}]
        http:
          files: ["!$test", "**/internal/{envoy,redis,cluster,core,storage,base}/**", "**/{shards,expiry,algorithms,client}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/http, desc: it is a higher row}]
        envoy:
          files: ["!$test", "**/internal/{redis,cluster,core,storage,base}/**", "**/{shards,expiry,algorithms,client}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/envoy, desc: it is a higher row}]
        redis:
          files: ["!$test", "**/internal/{cluster,core,storage,base}/**", "**/{shards,expiry,algorithms,client}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/redis, desc: it is a higher row}]
        cluster:
          files: ["!$test", "**/internal/{core,storage,base}/**", "**/{shards,expiry,algorithms,client}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/cluster, desc: it is a higher row}]
        core:
          files: ["!$test", "**/internal/{storage,base}/**", "**/{shards,expiry,algorithms}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/core, desc: it is a higher row}]
        storage:
          files: ["!$test", "**/internal/base/**", "**/{shards,expiry,algorithms,client}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/storage, desc: it is a higher row}]
        shards:
          files: ["!$test", "**/internal/base/**", "**/{algorithms,client}/*.go"]
          deny: [{pkg: github.com/rlserver/rlserver/shards, desc: it is a higher row}]
        algorithms:
          files: ["!$test", "**/internal/base/**"]
          deny: [{pkg: github.com/rlserver/rlserver/algorithms, desc: it is a higher row}]
        testing:
          files: ["$all", "!$test", "!**/internal/testing/**"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/testing, desc: it is for tests}]
        client:
          files: ["!$test", "**/client/*.go"]
          list-mode: lax
          deny: [{pkg: github.com/rlserver/rlserver/internal/core, desc: the client needs no part of the server}]
          allow: [github.com/rlserver/rlserver/internal/core/limitheaders$]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rlserver/rlserver]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
