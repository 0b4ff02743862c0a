package command

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/internal/testing/property"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// termsFiles differ in their limits' kinds, and in their plans.
var termsFiles = []string{
	"api: {limits: {a: {rule: token 5 1/s, per: k}, b: {rule: fixed 20 month, durable: true}}, plans: {pro: {a: token 9 1/s, b: fixed 40 day}}, anonymous: {a: token 2 1/s}}",
	"api: {limits: {a: log 6 1h, b: {rule: fixed 20 1s, per: k}}, plans: {pro: {a: token 8 1/s}, max: {b: swc 70 1h}}, ban: 1s}",
	"api: {limits: {a: token 5 100/s, b: {rule: token 7 100/s, per: k}}}",
	"api: {limits: {a: {rule: token 5 1/s, per: k}, b: {rule: fixed 20 day, per: k}}}",
}

func drawSubjectCall(t *rapid.T) []string {
	pick := func(label string, from ...string) string { return rapid.SampledFrom(from).Draw(t, label) }
	call := func(name, rest string) []string {
		subject := pick("subject", "ann", "ann", "192.0.2.1", strings.Repeat("c", 150))
		return append([]string{name, subject, "api"}, strings.Fields(rest)...)
	}
	lasts := pick("for", "", "", "FOR 2s")
	switch rapid.IntRange(0, 19).Draw(t, "kind") {
	case 0:
		return call("RL.ASSIGN", pick("terms", "PLAN pro ", "PLAN max ", "CYCLE 20 ")+lasts)
	case 1, 2:
		rule := pick("rule", "token 3.5 2/s", "swc 11 1m", "log 4 1s", "fixed 12 1m fromfirst", "fixed 13 day@Asia/Tokyo", "fixed 30 month", "log 9 3650d")
		return append(call("RL.ASSIGN", lasts+" LIMIT "+pick("limit", "a", "b")), rule)
	case 3:
		return call("RL.UNASSIGN", pick("terms", "", "PLAN", "LIMIT a", "GRANTS"))
	case 4:
		return call("RL.GRANT", "b 3")
	case 5:
		return rapid.SampledFrom([][]string{call("RL.RESET", ""), call("RL.ASSIGN", "ANONYMOUS CYCLE 9"), {"DBSIZE"}, {"FLUSHALL"}}).Draw(t, "other")
	}
	options := pick("options", "", "", "", "PLAN pro", "ANONYMOUS", "PEEK", "FORCE", "ID 1", "ID 2", "SETTLE 1", "AT 1800000000000")
	return call("RL.CHECK", pick("cost", "1", "1", "0", "2")+" PER k "+pick("value", "x ", "y ")+options)
}

func TestASubjectsCommandsAnswerAlikeInATransaction(t *testing.T) {
	var sets []*policy.Set
	for _, file := range termsFiles {
		set, err := policy.Parse("", []byte(file))
		require.NoError(t, err)
		sets = append(sets, set)
	}
	var decisions int
	property.Check(t, func(t *rapid.T) {
		quick, plain, quickConn, plainConn := newTestService(t), newTestService(t), new(recorder), new(recorder)
		s, twin := quick.Open(quickConn), plain.Open(plainConn)
		for _, service := range []*testService{quick, plain} {
			service.Engine.AwaitSafe = func(context.Context, []changelog.Commit) {}
		}
		send := func(session *Session, in string) {
			used, _, err := session.Handle([]byte(in), true)
			require.NoError(t, err)
			require.Len(t, in, used)
		}
		for round := range 12 {
			if round%4 == 0 {
				set := rapid.SampledFrom(sets).Draw(t, "file")
				quick.Engine.Policies.Store(set)
				plain.Engine.Policies.Store(set)
			}
			quick.now += rapid.SampledFrom([]algorithms.Micros{0, 1, algorithms.Second, algorithms.Second, 400 * algorithms.Day}).Draw(t, "step")
			plain.now = quick.now
			for cursor, isDue := uint64(0), round%3 == 0; isDue; isDue = cursor != 0 {
				cursor = quick.Engine.Store.Walk(quick.now).Sweep(cursor)
			}
			var pipeline, want strings.Builder
			for _, call := range rapid.SliceOfN(rapid.Custom(drawSubjectCall), 5, 30).Draw(t, "calls") {
				pipeline.WriteString(resptest.Encode(call...))
				send(twin, fmt.Sprint(resptest.Encode("MULTI"), resptest.Encode(call...), resptest.Encode("EXEC")))
				want.WriteString(strings.TrimPrefix(plainConn.take(), "+OK\r\n+QUEUED\r\n*1\r\n"))
			}
			send(s, pipeline.String())
			require.Equal(t, want.String(), quickConn.take())
			decisions += strings.Count(want.String(), "*6\r\n")
		}
	})
	assert.Greater(t, decisions, 10_000)
}
