package limiter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/testing/property"
	"github.com/rlserver/rlserver/shards"
)

// saved returns the records that the store would now log. A cut is applied whole, so
// the order of a key and its receipt does not matter.
func (f *fixture) saved(t require.TestingT) (records [][]byte) {
	var changes shards.Changes
	f.store.Cut(&changes)
	require.NoError(t, shards.EachRecord(changes.Records, func(r shards.Record) { records = append(records, r.Encoded) }))
	return records
}

func TestThePlainWayDecidesAndStoresAsTheGeneralOne(t *testing.T) {
	var plainCalls int
	property.Check(t, func(t *rapid.T) {
		short, general, l := newFixture(t), newFixture(t), drawLimit(t, "TOKEN", "LEAKY", "SWC", "FIXED")
		short.store.TrackChanges()
		general.store.TrackChanges()
		key, now := strings.Repeat("k", pick(t, "length", 1, 8, 16, 17, 126, 127)), drawStart(t)
		for i := 0; i < steps && now < lastServerTime; i++ {
			now += l.drawSpan(t, "step") + between(t, "µs", -2, 999)
			short.now, general.now = now, now
			line := fmt.Sprint(key, " ", l.algorithm, " ", l.words(whole(floor(l.drawCost(t, "")).Int64())))
			option := pick(t, "option", "", "", "", "", fmt.Sprint(" ID r", i), " ID r", " FORCE", " DURABLE", fmt.Sprint(" AT ", now/1000+5))
			want, wantErr := general.try(general.parser.Layers, line+option)
			var r limiter.Request
			require.NoError(t, short.parser.Layers(&r, words(line+option)))
			plain := []limiter.Plain{{Key: r.Layers[0].Key, Rule: r.Layers[0].Rule, Cost: r.Layers[0].Cost.Floor(), ID: r.ID}}
			if (option == "" || r.ID != nil) && short.limiter.DecidePlain(plain, short.keysOf(&r), algorithms.Micros(now)) == 1 {
				require.NoError(t, wantErr)
				require.Equal(t, want.Decision, plain[0].Decision, line)
				plainCalls++
			} else {
				require.True(t, option == " ID r" || option != "" && r.ID == nil, "the plain way has declined %q", option)
				_, _ = short.try(short.parser.Layers, line+option)
			}
			require.ElementsMatch(t, general.saved(t), short.saved(t), line)
			if i%8 == 0 {
				short.sweep()
				general.sweep()
				require.Equal(t, general.store.Walk(0).Usage(), short.store.Walk(0).Usage())
			}
		}
	})
	assert.Greater(t, plainCalls, 1000)
}

func TestAResultHasEveryLayersDecision(t *testing.T) {
	f := newFixture(t)
	const line = "a TOKEN 10 1 4 AND b FIXED 1 1m AND c LOG 5 1s"
	remaining := func(r limiter.Result) (all []int64) {
		for _, d := range r.Layers {
			all = append(all, d.Granted, d.Remaining)
		}
		return all
	}
	assert.Equal(t, []int64{1, 6, 1, 0, 1, 4}, remaining(f.result(f.parser.Layers, line)))
	assert.Equal(t, []int64{1, 6, 0, 0, 1, 4}, remaining(f.result(f.parser.Layers, line)), "a denial spends from none")
}
