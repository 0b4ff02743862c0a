//go:build linux

package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gomodule/redigo/redis"
)

var (
	//go:embed token_bucket.lua
	tokenBucketScript string
	//go:embed fixed_window.lua
	fixedWindowScript string
	//go:embed sliding_log.lua
	slidingLogScript string
	//go:embed field_window.lua
	fieldWindowScript string
)

// luaScript is a script, and the arguments after its SHA-1 with which every call is allowed.
type luaScript struct{ name, source, arguments string }

const oneKey = "1 key:" + keyNumber + " "

var ownScripts = []luaScript{
	{"Lua token bucket", tokenBucketScript, oneKey + bucket},
	{"Lua fixed window", fixedWindowScript, oneKey + "1000000 3600 1"},
	{"Lua sliding log", slidingLogScript, oneKey + "1000000 3600"},
	{"Lua window on HEXPIRE", fieldWindowScript, oneKey + "1000000 3600 30000000"},
}

func script(p program) workload { return ownScripts[0].on(p) }

func (l luaScript) on(p program) workload {
	return workload{
		name: l.name, program: p, command: l.arguments,
		prepare: func(s *process, arguments string) (string, error) {
			sha, err := redis.String(s.control.Do("SCRIPT", "LOAD", l.source))
			return "EVALSHA " + sha + " " + arguments, err
		},
	}
}

// libraryScripts reads real libraries' scripts from where the interop suite has installed them.
func libraryScripts(ctx context.Context) (scripts []luaScript, err error) {
	tools, toolsErr := interopTools()
	module, moduleErr := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/go-redis/redis_rate/v10").Output()
	if err := errors.Join(toolsErr, moduleErr); err != nil {
		return nil, err
	}
	limits := tools + "/conda/lib/python*/site-packages/limits/resources/redis/lua_scripts/"
	for _, l := range []struct{ name, files, after, arguments string }{
		{"limits, fixed window", limits + "incr_expire.lua", "", oneKey + "3600 1"},
		{"limits, moving window", limits + "acquire_moving_window.lua", "", oneKey + "1800000000.25 1000000 3600 1"},
		{"limits, sliding window", limits + "acquire_sliding_window.lua", "", "2 old:" + keyNumber + " key:" + keyNumber + " 1000000 3600 1"},
		{"rate-limiter-flexible", tools + "/node_modules/rate-limiter-flexible/lib/RateLimiterRedis.js", "incrTtlLuaScript = `", oneKey + "1 3600"},
		{"rate-limit-redis", tools + "/node_modules/rate-limit-redis/dist/index.cjs", "increment: `", oneKey + "3600000"},
		{"redis_rate", strings.TrimSpace(string(module)) + "/lua.go", "allowN = redis.NewScript(`", oneKey + "1000000 1 100 1"},
	} {
		found, _ := filepath.Glob(l.files)
		text, err := os.ReadFile(cmp.Or(found...))
		if err != nil {
			return nil, fmt.Errorf("%s is missing: run internal/testing/interop/run --install, and go mod download: %w", l.name, err)
		}
		source := string(text)
		if l.after != "" { // it is a string in another language
			_, source, _ = strings.Cut(source, l.after)
			source, _, _ = strings.Cut(strings.ReplaceAll(source, "\\\n", ""), "`")
		}
		scripts = append(scripts, luaScript{l.name, source, l.arguments})
	}
	return scripts, nil
}

// function is the token bucket as a Redis Function.
func function(p program) workload {
	library := "#!lua name=bench\nredis.register_function('bucket', function(KEYS, ARGV)\n" + tokenBucketScript + "\nend)"
	return workload{
		name: "Lua token bucket, by FCALL", program: p, command: "FCALL bucket " + oneKey + bucket,
		prepare: func(s *process, command string) (string, error) {
			_, err := s.control.Do("FUNCTION", "LOAD", "REPLACE", library)
			return command, err
		},
	}
}

func (b *bench) scripts(ctx context.Context) error {
	return b.compareScripts(ctx, append(b.onBoth(ownScripts), function(b.ours), function(b.peer)))
}

func (b *bench) libraries(ctx context.Context) error {
	scripts, err := libraryScripts(ctx)
	if err != nil {
		return err
	}
	return b.compareScripts(ctx, b.onBoth(scripts))
}

func (b *bench) onBoth(scripts []luaScript) (workloads []workload) {
	for _, l := range scripts {
		workloads = append(workloads, l.on(b.ours), l.on(b.peer))
	}
	return workloads
}

// compareScripts takes each workload on our server, and then on the peer.
func (b *bench) compareScripts(ctx context.Context, workloads []workload) error {
	for _, c := range []struct {
		pipeline int
		most     float64
	}{{deepPipeline, 0.5}, {1, 1}} {
		r, err := b.table(ctx, fmt.Sprintf("Scripts, pipeline of %d, 100,000 keys", c.pipeline), workloads, b.measureSpeed(c.pipeline), speedColumns)
		if err != nil {
			return err
		}
		for i := 0; i < len(r); i += 2 {
			atMost(workloads[i].name+", here / there", r[i][cpuMicros]/r[i+1][cpuMicros], c.most)
		}
	}
	return nil
}
