package forward

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/codec"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

func TestARequestReadsBackAsItWasWritten(t *testing.T) {
	var read Header // which is used again, as a link's is
	for flags := range 1 << 5 {
		isSet := func(i int) bool { return flags>>i&1 == 1 }
		h := Header{
			IsExec: isSet(0), KeepsWatches: isSet(1), IsRESP3: isSet(2), IsUncounted: isSet(3), AsksForKinds: isSet(4),
			Slot: NoSlot + flags, Client: "10.0.0.1:2", User: &access.User{Name: "u", Permissions: access.Read},
		}
		if isSet(1) {
			h.User.Prefixes = []string{"a:", ""}
		}
		var b Batch
		b.Begin("owner", 0, &h)
		b.Add([][]byte{[]byte("GET")}, [][]byte{[]byte("k\r\n")}, true)

		r := codec.NewReader(b.request)
		read.Read(&r)
		assert.Equal(t, h, read)
		assert.Equal(t, [][]byte{[]byte("GET"), []byte("k\r\n")}, ReadCall(&r, nil))
		assert.False(t, r.More())
	}
}

func TestAnErrorCrossesToAndFromThePreviousRelease(t *testing.T) {
	for encoded, err := range map[string]error{
		`"call"`: policy.CallError("wrong"), `"reused id"`: limiter.ErrReusedID, `"memory"`: shards.ErrOutOfMemory,
	} {
		sent, _ := json.Marshal(reply{previousError: toPrevious(err)})
		assert.Contains(t, string(sent), `"Refusal":`+encoded)
		var r reply
		require.NoError(t, json.Unmarshal(sent, &r))
		assert.Equal(t, fault.New(fault.KindOf(err), err.Error()), owner{}.refusal(r.encoded()))
	}
	assert.EqualError(t, owner{member: "n"}.refusal(toPrevious(errors.New("broken")).encoded()), "the node n answered: broken")
	assert.ErrorIs(t, owner{}.refusal(fromPreviousReply("ERR "+limiter.ErrReusedID.Error())), limiter.ErrReusedID)
}

func TestACallerThatGivesUpLeavesTheLine(t *testing.T) {
	q := queue{maxCarriers: 1, carriers: 1, perFrame: 2} // all of them are out, to a node that does not answer
	stays, leaves := new(Batch), new(Batch)
	q.add(nil, stays)
	q.add(nil, leaves)
	gone := make(chan struct{})
	close(gone)
	assert.False(t, leaves.awaitCarrierUnless(gone))
	taken := q.takeFrame(nil)
	require.Len(t, taken, 1)
	assert.Same(t, stays, taken[0])
}

func TestABusySlotLeavesCarriersForOthers(t *testing.T) {
	const busy, other = 7, 8
	q := queue{perFrame: 1, outFor: map[int]int{}} // with no carriers but the test
	for range 2 * maxPerSlot {
		q.add(nil, &Batch{slot: busy})
	}
	q.add(nil, &Batch{slot: other})
	var taken []int
	for b, slot := q.takeOne(nil); b != nil; b, slot = q.takeOne(nil) {
		taken = append(taken, slot)
	}
	assert.Equal(t, append(slices.Repeat([]int{busy}, maxPerSlot), other), taken)

	b, _ := q.takeOne(new(other))
	assert.Nil(t, b)
	_, slot := q.takeOne(new(busy))
	assert.Equal(t, busy, slot)
}

func TestABatchThatWasNotAnsweredSaysWhetherItMayHaveRun(t *testing.T) {
	for s, want := range map[stage]fault.Kind{lost: fault.Uncertain, dropped: fault.Uncertain} {
		_, _, err := (&Batch{stage: s}).Next()
		assert.Equal(t, want, fault.KindOf(err))
	}
	declined := Batch{stage: answered, replies: codec.NewReader(AppendReply(nil, []byte("+OK\r\n"), 7))}
	reply, hold, err := declined.Next()
	require.NoError(t, err)
	assert.Equal(t, "+OK\r\n", string(reply))
	assert.EqualValues(t, 7, hold)
	_, _, err = declined.Next()
	assert.ErrorIs(t, err, shards.ErrNotServed)
}
