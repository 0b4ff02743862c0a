package archive

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/redis/compat"
	"github.com/rlserver/rlserver/shards"
)

func TestAnObjectThatWasGivenLongerDuringABackupIsRestoredWhole(t *testing.T) {
	const start, holders = 1_800_000_000 * algorithms.Second, 100
	source, target := shards.New(shards.Options{}), shards.New(shards.Options{NewObject: compat.NewObject})
	acquire := func(store *shards.Store, holder string, lease, now algorithms.Micros) (result limiter.Result) {
		request := limiter.Request{Options: limiter.Options{Holder: []byte(holder)}}
		request.Add([]byte("k"), &algorithms.Rule{Algorithm: algorithms.Lease, Limit: algorithms.Units(1000), Window: lease}, algorithms.Units(1))
		l := limiter.New(store)
		l.Hash(&request, 0)
		require.NoError(t, l.Decide(&request, now, true, &result))
		return result
	}
	source.TrackChanges()
	var records []byte
	for _, lease := range []algorithms.Micros{algorithms.Second, algorithms.Hour} {
		for i := range holders {
			acquire(source, fmt.Sprint(i), lease, start)
		}
		var changes shards.Changes
		source.Cut(&changes)
		records = append(records, changes.Records...)
	}
	acquire(source, "0", 2*algorithms.Hour, start)
	var patch shards.Changes
	source.Cut(&patch)
	records = append(records, patch.Records...)

	last := lastExpiries{}
	require.NoError(t, shards.EachRecord(records, last.note))
	last.applyTo(records)
	require.NoError(t, target.Restore(records, start, start+90*algorithms.Minute))
	assert.EqualValues(t, 998, acquire(target, "new", algorithms.Hour, start+90*algorithms.Minute).Remaining)
}
