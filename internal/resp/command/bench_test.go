package command

import (
	"crypto/sha1"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// BenchmarkPipeline is for profiling a decision without the kernel's share. The figures
// that count are those of "go run ./bench".
func BenchmarkPipeline(b *testing.B) {
	const keys, pipelines = 100_000, 2048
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
		{"check", []string{"RL.CHECK key:%012d api"}},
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
			for i := range inputs {
				for range groupSize {
					key := rand.IntN(keys)
					inputs[i] = append(inputs[i], encode(fmt.Sprintf(bench.lines[key%len(bench.lines)], key))...)
				}
			}
			var in []byte
			for i := 0; b.Loop(); i++ {
				if i%groupSize == 0 {
					in, conn.sent, service.now = append(in[:0], inputs[i/groupSize%pipelines]...), conn.sent[:0], service.now+23
					_, _, _ = s.Handle(in, false)
				}
			}
		})
	}
}

// BenchmarkTerms is for profiling a check on one of a million subjects, by what each has been assigned.
func BenchmarkTerms(b *testing.B) {
	const subjects, pipelines = 1_000_000, 16384
	set, err := policy.Parse("", []byte("api: {limits: {a: token 1e6 0.01, b: swc 1e6 1h}, plans: {pro: {a: token 2e6 0.01, b: swc 2e6 1h}}}"))
	require.NoError(b, err)
	for name, terms := range map[string][]string{"none": nil, "plan": {"PLAN", "pro", "NOTE", "upgraded at checkout"}, "rule": {"LIMIT", "b", "swc 3000000 3600"}} {
		b.Run(name, func(b *testing.B) {
			service, conn := newTestService(b), new(recorder)
			service.Engine.Policies.Store(set)
			s := service.Open(conn)
			run := func(in []byte) {
				conn.sent, service.now = conn.sent[:0], service.now+23
				_, _, _ = s.Handle(in, true)
			}
			for i := range subjects {
				subject := fmt.Sprintf("key:%012d", i)
				if terms != nil {
					run([]byte(resptest.Encode(append([]string{"RL.ASSIGN", subject, "api"}, terms...)...)))
				}
				run(encode("RL.CHECK " + subject + " api"))
			}
			inputs := make([][]byte, pipelines)
			for i := range pipelines * groupSize {
				inputs[i/groupSize] = append(inputs[i/groupSize], encode(fmt.Sprintf("RL.CHECK key:%012d api", rand.IntN(subjects)))...)
			}
			for i := 0; b.Loop(); i++ {
				if i%groupSize == 0 {
					run(inputs[i/groupSize%pipelines])
				}
			}
		})
	}
}
