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
    # Each package has a list of the module's packages that it may import, which follows the
    # table in docs/architecture.md. A package without a rule may import none of them.
    depguard:
      rules:
        unlisted:
          list-mode: lax
          deny: &module [{pkg: github.com/rlserver/rlserver/, desc: it is not on this package's list in .golangci.yml}]
          files:
            - "!$test"
            - "!**/{cmd/rlserver,examples/llm,examples/tutorial,bench,bench/draw,server,client,shards,expiry,algorithms}/*.go"
            - "!**/internal/{transport,command,web,replay/render,replay,replay/requestlog,survey,forward,compat,compat/script,lua,keycopy,engine,account,ledger,top,limitheaders,cluster,persist,policy,txn,grammar,limiter,access,resp,archive,backup,changelog,frames,envoy,envoy/rules,frontend}/*.go"
        cmd-rlserver:
          files: ["!$test", "**/cmd/rlserver/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/archive$
            - github.com/rlserver/rlserver/internal/cluster$
            - github.com/rlserver/rlserver/internal/envoy$
            - github.com/rlserver/rlserver/internal/envoy/rules$
            - github.com/rlserver/rlserver/internal/frontend$
            - github.com/rlserver/rlserver/internal/keycopy$
            - github.com/rlserver/rlserver/internal/memory$
            - github.com/rlserver/rlserver/internal/periodic$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/replay$
            - github.com/rlserver/rlserver/internal/replay/render$
            - github.com/rlserver/rlserver/internal/replay/requestlog$
            - github.com/rlserver/rlserver/internal/usagefile$
            - github.com/rlserver/rlserver/internal/usertext$
            - github.com/rlserver/rlserver/internal/yamlfile$
            - github.com/rlserver/rlserver/server$
        example:
          files: ["!$test", "**/examples/{llm,tutorial}/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/client$
        bench:
          files: ["!$test", "**/bench/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/bench/internal/results$
            - github.com/rlserver/rlserver/client$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/clock$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/periodic$
            - github.com/rlserver/rlserver/internal/slot$
            - github.com/rlserver/rlserver/shards$
        bench-draw:
          files: ["!$test", "**/bench/draw/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/bench/internal/results$
        server:
          files: ["!$test", "**/server/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/expiry$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/account$
            - github.com/rlserver/rlserver/internal/backup$
            - github.com/rlserver/rlserver/internal/budget$
            - github.com/rlserver/rlserver/internal/changelog$
            - github.com/rlserver/rlserver/internal/clock$
            - github.com/rlserver/rlserver/internal/cluster$
            - github.com/rlserver/rlserver/internal/command$
            - github.com/rlserver/rlserver/internal/compat$
            - github.com/rlserver/rlserver/internal/compat/script$
            - github.com/rlserver/rlserver/internal/durable$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/forward$
            - github.com/rlserver/rlserver/internal/frontend$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/metrics$
            - github.com/rlserver/rlserver/internal/periodic$
            - github.com/rlserver/rlserver/internal/persist$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/survey$
            - github.com/rlserver/rlserver/internal/transport$
            - github.com/rlserver/rlserver/internal/warnings$
            - github.com/rlserver/rlserver/internal/web$
            - github.com/rlserver/rlserver/internal/yamlfile$
            - github.com/rlserver/rlserver/shards$
        client:
          files: ["!$test", "**/client/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/limitheaders$
            - github.com/rlserver/rlserver/internal/slot$
        transport:
          files: ["!$test", "**/internal/transport/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/warnings$
        command:
          files: ["!$test", "**/internal/command/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/account$
            - github.com/rlserver/rlserver/internal/backup$
            - github.com/rlserver/rlserver/internal/budget$
            - github.com/rlserver/rlserver/internal/changelog$
            - github.com/rlserver/rlserver/internal/clock$
            - github.com/rlserver/rlserver/internal/cluster$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/compat$
            - github.com/rlserver/rlserver/internal/compat/script$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/forward$
            - github.com/rlserver/rlserver/internal/frames$
            - github.com/rlserver/rlserver/internal/glob$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/ledger$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/memory$
            - github.com/rlserver/rlserver/internal/persist$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/resp$
            - github.com/rlserver/rlserver/internal/slot$
            - github.com/rlserver/rlserver/internal/survey$
            - github.com/rlserver/rlserver/internal/txn$
            - github.com/rlserver/rlserver/internal/usagefile$
            - github.com/rlserver/rlserver/internal/usertext$
            - github.com/rlserver/rlserver/internal/warnings$
            - github.com/rlserver/rlserver/shards$
        web:
          files: ["!$test", "**/internal/web/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/account$
            - github.com/rlserver/rlserver/internal/budget$
            - github.com/rlserver/rlserver/internal/changelog$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/frontend$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/ledger$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/limitheaders$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/survey$
            - github.com/rlserver/rlserver/internal/top$
            - github.com/rlserver/rlserver/internal/txn$
            - github.com/rlserver/rlserver/internal/usagefile$
            - github.com/rlserver/rlserver/internal/usertext$
            - github.com/rlserver/rlserver/shards$
        envoy:
          files: ["!$test", "**/internal/envoy/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/budget$
            - github.com/rlserver/rlserver/internal/changelog$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/envoy/rules$
            - github.com/rlserver/rlserver/internal/frontend$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/metrics$
            - github.com/rlserver/rlserver/internal/periodic$
            - github.com/rlserver/rlserver/internal/policy$
        envoy-rules:
          files: ["!$test", "**/internal/envoy/rules/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/yamlfile$
        frontend:
          files: ["!$test", "**/internal/frontend/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/budget$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/metrics$
        replay-render:
          files: ["!$test", "**/internal/replay/render/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/replay$
            - github.com/rlserver/rlserver/internal/replay/requestlog$
        replay:
          files: ["!$test", "**/internal/replay/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/changelog$
            - github.com/rlserver/rlserver/internal/account$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/replay/requestlog$
            - github.com/rlserver/rlserver/shards$
        replay-requestlog:
          files: ["!$test", "**/internal/replay/requestlog/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/usertext$
        survey:
          files: ["!$test", "**/internal/survey/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/cluster$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/top$
        forward:
          files: ["!$test", "**/internal/forward/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/account$
            - github.com/rlserver/rlserver/internal/budget$
            - github.com/rlserver/rlserver/internal/cluster$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/ledger$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/slot$
            - github.com/rlserver/rlserver/internal/txn$
            - github.com/rlserver/rlserver/shards$
        compat:
          files: ["!$test", "**/internal/compat/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/budget$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/glob$
            - github.com/rlserver/rlserver/internal/resp$
            - github.com/rlserver/rlserver/internal/txn$
            - github.com/rlserver/rlserver/internal/usertext$
            - github.com/rlserver/rlserver/shards$
        compat-script:
          files: ["!$test", "**/internal/compat/script/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/lua$
            - github.com/rlserver/rlserver/internal/resp$
            - github.com/rlserver/rlserver/internal/usertext$
        lua:
          files: ["!$test", "**/internal/lua/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/resp$
            - github.com/rlserver/rlserver/internal/usertext$
        keycopy:
          files: ["!$test", "**/internal/keycopy/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/glob$
            - github.com/rlserver/rlserver/internal/resp$
            - github.com/rlserver/rlserver/internal/usertext$
        engine:
          files: ["!$test", "**/internal/engine/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/account$
            - github.com/rlserver/rlserver/internal/changelog$
            - github.com/rlserver/rlserver/internal/glob$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/limitheaders$
            - github.com/rlserver/rlserver/internal/periodic$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/slot$
            - github.com/rlserver/rlserver/internal/top$
            - github.com/rlserver/rlserver/internal/txn$
            - github.com/rlserver/rlserver/internal/usertext$
            - github.com/rlserver/rlserver/shards$
        cluster:
          files: ["!$test", "**/internal/cluster/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/changelog$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/durable$
            - github.com/rlserver/rlserver/internal/periodic$
            - github.com/rlserver/rlserver/internal/slot$
            - github.com/rlserver/rlserver/shards$
        persist:
          files: ["!$test", "**/internal/persist/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/changelog$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/durable$
            - github.com/rlserver/rlserver/internal/frames$
            - github.com/rlserver/rlserver/internal/periodic$
            - github.com/rlserver/rlserver/shards$
        account:
          files: ["!$test", "**/internal/account/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/ledger$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/usertext$
            - github.com/rlserver/rlserver/shards$
        ledger:
          files: ["!$test", "**/internal/ledger/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/codec$
        arithmetic-only:
          files: ["!$test", "**/internal/{top,limitheaders}/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
        policy:
          files: ["!$test", "**/internal/policy/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/glob$
            - github.com/rlserver/rlserver/internal/grammar$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/slot$
            - github.com/rlserver/rlserver/internal/usertext$
            - github.com/rlserver/rlserver/internal/yamlfile$
        txn:
          files: ["!$test", "**/internal/txn/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/shards$
        grammar:
          files: ["!$test", "**/internal/grammar/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/limiter$
            - github.com/rlserver/rlserver/internal/usertext$
        limiter:
          files: ["!$test", "**/internal/limiter/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/slot$
            - github.com/rlserver/rlserver/internal/usertext$
            - github.com/rlserver/rlserver/shards$
        access:
          files: ["!$test", "**/internal/access/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/warnings$
            - github.com/rlserver/rlserver/internal/yamlfile$
        resp:
          files: ["!$test", "**/internal/resp/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/budget$
            - github.com/rlserver/rlserver/internal/usertext$
        archive:
          files: ["!$test", "**/internal/archive/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/durable$
            - github.com/rlserver/rlserver/internal/frames$
            - github.com/rlserver/rlserver/internal/periodic$
            - github.com/rlserver/rlserver/internal/policy$
            - github.com/rlserver/rlserver/internal/usagefile$
            - github.com/rlserver/rlserver/shards$
        backup:
          files: ["!$test", "**/internal/backup/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/access$
            - github.com/rlserver/rlserver/internal/changelog$
            - github.com/rlserver/rlserver/internal/cluster$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/compat/script$
            - github.com/rlserver/rlserver/internal/engine$
            - github.com/rlserver/rlserver/internal/frames$
            - github.com/rlserver/rlserver/internal/persist$
            - github.com/rlserver/rlserver/internal/survey$
            - github.com/rlserver/rlserver/shards$
        changelog:
          files: ["!$test", "**/internal/changelog/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/shards$
        frames:
          files: ["!$test", "**/internal/frames/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/shards$
        shards:
          files: ["!$test", "**/shards/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/algorithms$
            - github.com/rlserver/rlserver/internal/codec$
            - github.com/rlserver/rlserver/internal/slot$
        expiry:
          files: ["!$test", "**/expiry/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/memory$
        algorithms:
          files: ["!$test", "**/algorithms/*.go"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/rlserver/rlserver/internal/codec$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rlserver/rlserver]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
