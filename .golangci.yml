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
    # Imports point down the table in docs/architecture.md. Each rule names a package,
    # and the files of all that lie below it.
    depguard:
      rules:
        server:
          files: ["!$test", "**/{shards,expiry,algorithms,client,bench}/*", "**/internal/{web,replay,cluster,compat,persist,policy,access,limiter,clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/server}]
        web:
          files: ["!$test", "**/{shards,expiry,algorithms,client}/*", "**/internal/{replay,cluster,compat,persist,policy,access,limiter,clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/web}]
        replay:
          files: ["!$test", "**/{shards,expiry,algorithms,client}/*", "**/internal/{cluster,compat,persist,policy,access,limiter,clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/replay}]
        cluster:
          files: ["!$test", "**/{shards,expiry,algorithms,client}/*", "**/internal/{compat,persist,policy,access,limiter,clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/cluster}]
        compat:
          files: ["!$test", "**/{shards,expiry,algorithms,client}/*", "**/internal/{persist,policy,access,limiter,clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/compat}]
        persist:
          files: ["!$test", "**/{shards,expiry,algorithms,client}/*", "**/internal/{policy,access,limiter,clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/persist}]
        policy:
          files: ["!$test", "**/{shards,expiry,algorithms,client}/*", "**/internal/{access,limiter,clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/policy}]
        access:
          files: ["!$test", "**/{shards,expiry,algorithms,client}/*", "**/internal/{limiter,clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/access}]
        limiter:
          files: ["!$test", "**/{shards,expiry,algorithms,client}/*", "**/internal/{clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/internal/limiter}]
        shards:
          files: ["!$test", "**/{expiry,algorithms,client}/*", "**/internal/{clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/shards}]
        expiry:
          files: ["!$test", "**/{algorithms,client}/*", "**/internal/{clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/expiry}]
        algorithms:
          files: ["!$test", "**/internal/{clock,codec,glob,memory,resp,slot,top,yamlfile}/**"]
          deny: [{pkg: github.com/rlserver/rlserver/algorithms}]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rlserver/rlserver]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
