package command

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/policy"
	"github.com/rlserver/rlserver/internal/property"
	"github.com/rlserver/rlserver/internal/resptest"
)

// termsFiles differ in which limit is the longest, and in their plans.
var termsFiles = []string{
	"api: {limits: {a: token 5 1/s, b: fixed 20 month}, plans: {pro: {a: token 9 1/s, b: fixed 40 month}, max: {b: swc 70 1h}}}",
	"api: {limits: {a: log 6 1h, b: fixed 20 1s}, plans: {pro: {a: token 8 1/s}}, ban: 1s}",
	"api: {limits: {a: token 5 100/s, b: token 7 100/s}}",
}

func drawSubjectCall(t *rapid.T) []string {
	pick := func(label string, from ...string) string { return rapid.SampledFrom(from).Draw(t, label) }
	call := func(name, rest string) []string {
		return append([]string{name, pick("subject", "ann", "bo", "{ann}", strings.Repeat("c", 150)), "api"}, strings.Fields(rest)...)
	}
	switch lasts := pick("for", "", "", "FOR 2s"); rapid.IntRange(0, 19).Draw(t, "kind") {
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
		return call("RL.RESET", "")
	}
	return call("RL.CHECK", pick("options", "", "", "", "0", "2", "PLAN pro"))
}

// A check in a transaction reads the subject's own record, and any other reads an annex if it can.
func TestAnAnnexGivesTheAnswersThatTheTermsDo(t *testing.T) {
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
