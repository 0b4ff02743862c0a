package command

import (
	"context"
	"crypto/sha1"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/changelog"
)

const benchPolicies = `
one: {limits: {burst: token 1e6 0.01}}
two: {limits: {burst: token 1e6 0.01, hourly: swc 1e6 1h}}
five: {limits: {burst: token 1e6 0.01, minute: swc 1e6 1m, hourly: swc 1e6 1h, daily: fixed 1e6 1d, monthly: fixed 1e6 month}}
assigned: {limits: {burst: token 1e6 0.01, hourly: swc 1e6 1h}, plans: {pro: {burst: token 2e6 0.01, hourly: swc 2e6 1h}}}`

// BenchmarkPipeline is for profiling a decision without the kernel's share. The figures
// that count are those of "go run ./bench".
func BenchmarkPipeline(b *testing.B) {
	const keys, pipelines = 100_000, 2048
	set, err := policy.Parse("", []byte(benchPolicies))
	require.NoError(b, err)
	var scripts [][]byte
	evalSHA := func(name, arguments string) []string {
		source, err := os.ReadFile("../../../bench/" + name + ".lua")
		require.NoError(b, err)
		scripts = append(scripts, source)
		return []string{fmt.Sprintf("EVALSHA %x 1 key:%%012d %s", sha1.Sum(source), arguments)}
	}
	for _, bench := range []struct {
		name  string
		lines []string
	}{
		{"token", []string{"RL.TOKEN key:%012d 1000000 0.01 1"}},
		{"swc", []string{"RL.SWC key:%012d 1000000 3600"}},
		{"mixed", []string{"RL.TOKEN a%07d 2500000 1/m 12", "RL.SWC b%020d 40000000 1d 3", "RL.FIXED c%035d 5000000 12h 7"}},
		{"all", []string{"RL.ALL key:%012d TOKEN 1000000 0.01 1 AND two:%012[1]d SWC 1000000 3600"}},
		{"throttle", []string{"CL.THROTTLE key:%012d 999999 1 100 1"}},
		{"check1", []string{"RL.CHECK key:%012d one"}},
		{"check2", []string{"RL.CHECK key:%012d two"}},
		{"check5", []string{"RL.CHECK key:%012d five"}},
		{"plan", []string{"RL.CHECK key:%012d assigned"}},
		{"id", []string{"RL.CHECK key:%012d two ID 0b9c1f6e-7a52-4d3e-9c41-%012[1]d KEEP 10ms"}},
		{"log", []string{"RL.LOG key:%012d 20 200ms"}},
		{"full log", []string{"RL.LOG key:%012d 20 1h"}},
		{"lease", []string{"RL.ACQUIRE key:%012d 3 1h job-42"}},
		{"counter multi", []string{"MULTI ; INCR key:%012d ; EXPIRE key:%012[1]d 3600 ; EXEC"}},
		{"log multi", []string{"MULTI ; ZREMRANGEBYSCORE key:%012d 0 1800000000001 ; ZCARD key:%012[1]d ; ZADD key:%012[1]d 1800000000000 1800000000000-1 ; EXPIRE key:%012[1]d 3600 ; EXEC"}},
		{"bucket script", evalSHA("token_bucket", "1000000 0.01 1")},
		{"window script", evalSHA("fixed_window", "1000000 3600 1")},
		{"log script", evalSHA("sliding_log", "1000000 3600")},
	} {
		b.Run(bench.name, func(b *testing.B) {
			service, conn := newTestService(b), new(recorder)
			s, inputs := service.Open(conn), make([][]byte, pipelines)
			for _, source := range scripts {
				_, err := service.Scripts.Load(source)
				require.NoError(b, err)
			}
			service.Engine.Policies.Store(set)
			service.Engine.AwaitSafe = func(context.Context, []changelog.Commit) {}
			for key := 0; bench.name == "plan" && key < keys; key++ {
				_, _, _ = s.Handle(encode(fmt.Sprintf("RL.ASSIGN key:%012d assigned PLAN pro", key)), true)
			}
			for i := range inputs {
				for range groupSize {
					key := rand.IntN(keys)
					inputs[i] = append(inputs[i], encode(strings.Split(fmt.Sprintf(bench.lines[key%len(bench.lines)], key), ";")...)...)
				}
			}
			// On a shared machine, the quickest stretch says more than the mean.
			const stretch = 128 * groupSize
			var in []byte
			began, quickest := time.Now(), time.Hour
			for i := 0; b.Loop(); i++ {
				if i%stretch == stretch-1 {
					if i > 4*keys { // which are there by now
						quickest = min(quickest, time.Since(began))
					}
					began = time.Now()
				}
				if i%groupSize == 0 {
					in, conn.sent, service.now = append(in[:0], inputs[i/groupSize%pipelines]...), conn.sent[:0], service.now+23
					_, _, _ = s.Handle(in, false)
				}
			}
			b.ReportMetric(float64(quickest)/stretch, "quickest-ns/op")
		})
	}
}
