package command

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/resp"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/testing/property"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

// plainRules have names of each length, and rules that differ only at their ends.
var plainRules = []string{
	"RL.TOKEN 3 1", "RL.TOKEN 3 2", "rl.token 1e9 100/m", "RL.LEAKY 5 1", "RL.SWC 3 1", "rl.swc 1000000000000000 3650d", "RL.FIXED 40 1", "RL.FIXED 40 day",
	"RL.TOKEN 100000 0.3333333333333333", "RL.TOKEN 100000 0.3333333333333334", "RL.FIXED 10 month@America/Argentina/Buenos_Aires", "RL.FIXED 10 month@America/Argentina/Rio_Gallegos",
}

func drawPlainCall(t *rapid.T) []byte {
	words := strings.Fields(rapid.SampledFrom(plainRules).Draw(t, "rule"))
	key := strings.Repeat(rapid.SampledFrom([]string{"k", "\r", "$"}).Draw(t, "letter"), rapid.SampledFrom([]int{0, 1, 9, 10, 16, 99}).Draw(t, "length"))
	words = slices.Insert(words, 1, key)
	if cost := rapid.SampledFrom([]string{"", "1", "0", "20", "007", "999999999"}).Draw(t, "cost"); cost != "" {
		words = append(words, cost)
	}
	if size := rapid.SampledFrom([]int{0, 0, 1, 9, 10, 36, 99}).Draw(t, "id"); size > 0 {
		words = append(words, "ID", strings.Repeat("7", size))
	}
	return []byte(resptest.Encode(words...))
}

func TestWhatMatchesAShapeIsReadAsTheGeneralWayReadsIt(t *testing.T) {
	s := newTestService(t).Open(new(recorder))
	s.begin(true)
	var damagedMatches int
	property.Check(t, func(t *rapid.T) {
		call := drawPlainCall(t)
		s.learnShape(call)
		require.Equal(t, 1, s.plain.match(call, 0))
		for size := range call {
			require.Zero(t, s.plain.match(call[:size], 0), "the rest is still in the buffer, but has not arrived")
		}

		for at := range call {
			in := slices.Concat(call, make([]byte, rapid.SampledFrom([]int{0, 400}).Draw(t, "room")))[:len(call)]
			in[at] = rapid.SampledFrom([]byte{in[at], in[at] + 1, in[at] - 1, '0', '9', ':', '\r', '-', 0xff}).Draw(t, "byte")
			if s.plain.match(in, 0) == 0 {
				continue
			}
			line, size, err := new(resp.Framer).Next(nil, in)
			require.NoError(t, err)
			require.Equal(t, size, s.plain.ends[0])
			cmd, args, err := s.service.table.resolve(line)
			require.NoError(t, err)
			var want engine.Request
			s.parser.Begin()
			require.NoError(t, cmd.decider.parse(&s.parser, &want, args))
			got := &s.plain.requests[0]
			require.Equal(t, want.Layers[0].Key, got.Key)
			require.Equal(t, want.Layers[0].Rule, got.Rule)
			require.Equal(t, want.Layers[0].Cost, algorithms.Units(got.Cost))
			require.Equal(t, limiter.Options{ID: got.ID}, want.Options)
			if in[at] != call[at] {
				damagedMatches++
			}
		}
	})
	assert.Greater(t, damagedMatches, 100, "changes to keys and costs should still match")
}

func TestPlainCallsAreAnsweredAsTheGeneralWayAnswersThem(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		quick, general, quickConn, generalConn := newTestService(t), newTestService(t), new(recorder), new(recorder)
		general.slowlog.threshold = 0
		s, twin := quick.Open(quickConn), general.Open(generalConn)
		calls := rapid.SliceOfN(rapid.Custom(drawPlainCall), 1, 3).Draw(t, "calls")
		for range 12 {
			step := algorithms.Micros(rapid.IntRange(0, 1_500_000).Draw(t, "step"))
			quick.now, general.now = quick.now+step, general.now+step
			in := slices.Concat(rapid.SliceOfN(rapid.SampledFrom(calls), 1, 70).Draw(t, "pipeline")...)
			for _, session := range []*Session{s, twin} {
				used, _, err := session.Handle(in, false)
				require.NoError(t, err)
				require.Len(t, in, used)
			}
			require.Equal(t, generalConn.take(), quickConn.take())
		}
		require.Equal(t, general.Engine.Total(), quick.Engine.Total())
	})
}
