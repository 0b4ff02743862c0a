package algorithms

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/internal/testing/property"
)

func drawCall(t *rapid.T, algorithm Algorithm, now Micros) Call {
	call := Call{Now: now, Peek: rapid.IntRange(0, 9).Draw(t, "peek") == 0}
	if algorithm == Lease {
		call.Mode = rapid.SampledFrom([]Mode{Spend, Spend, Spend, Release}).Draw(t, "mode")
		call.Holder = []byte(strings.Repeat("h", rapid.SampledFrom([]int{0, 1, 2, 3, 4, 5, 36, 37, 38, 247, 256}).Draw(t, "holder")))
		return call
	}
	call.Mode = rapid.SampledFrom([]Mode{Spend, Spend, Spend, Spend, Force, Refund, UpTo, AtLeast}).Draw(t, "mode")
	call.Cost = Units(rapid.SampledFrom([]int64{1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 2, 7, maxPackedAmount, maxPackedAmount + 1}).Draw(t, "cost"))
	call.Age = Micros(rapid.IntRange(0, 100).Draw(t, "age")) * Millisecond
	return call
}

// reloaded returns a state whose object has been through its encoding.
func reloaded(t require.TestingT, algorithm Algorithm, s State) State {
	if s.Object != nil {
		object := NewObject(algorithm)
		require.NoError(t, object.Apply(s.Object.AppendWhole(nil, nil)))
		s.Object = Pack(object)
	}
	return s
}

func TestAPackedStateDecidesAsATreeDoes(t *testing.T) {
	var packedCalls, outgrown int
	property.Check(t, func(t *rapid.T) {
		algorithm := rapid.SampledFrom([]Algorithm{Log, Lease}).Draw(t, "algorithm")
		now := rapid.SampledFrom([]Micros{0, 1_800_000_000 * Second, 1<<(64-amountBits) - 50*Millisecond}).Draw(t, "start")
		packed, tree := key{}, key{state: State{Object: NewObject(algorithm)}}
		packed.rule = Rule{Algorithm: algorithm, Limit: Units(rapid.SampledFrom([]int64{3, 40, 9000}).Draw(t, "limit"))}
		for range 100 {
			now += rapid.SampledFrom([]Micros{0, 1, Millisecond, Millisecond, 30 * Millisecond}).Draw(t, "step")
			packed.rule.Window = rapid.SampledFrom([]Micros{200, 200, 200, 20}).Draw(t, "window") * Millisecond
			tree.rule = packed.rule
			call := drawCall(t, algorithm, now)

			before, wasPacked := packed.state, false
			var bytes []byte
			if p, ok := before.Object.(*Packed); ok {
				bytes, wasPacked = slices.Clone(p.Bytes), true
				undone := call
				undone.Journal = new(Journal)
				packed.decide(undone)
				undone.Journal.UndoTo(0)
				require.Equal(t, string(bytes), string(p.Bytes), "the journal takes it back")
				packed.state = before
				packedCalls++
			}
			require.Equal(t, tree.decide(call), packed.decide(call))
			if packed.state.Object != nil {
				require.Equal(t, tree.state.Describe(algorithm), packed.state.Describe(algorithm))
			}
			if p, ok := packed.state.Object.(*Packed); ok {
				require.LessOrEqual(t, len(p.Bytes), MaxPackedSize)
			} else if wasPacked {
				outgrown++
			}
			if rapid.IntRange(0, 9).Draw(t, "reload") == 0 {
				packed.state = reloaded(t, algorithm, packed.state)
			}
		}
	})
	assert.Greater(t, packedCalls, 1000)
	assert.Greater(t, outgrown, 20)
}

func TestRememberedWindowsAreThoseOfTheCalendar(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	property.Check(t, func(t *rapid.T) {
		var recent Windows
		now := 1_800_000_000 * Second
		for range 50 {
			c := Calendar{
				Period: rapid.SampledFrom([]Period{Daily, Daily, Weekly, Monthly, Yearly}).Draw(t, "period"),
				Days:   rapid.Uint8Range(0, 1).Draw(t, "days"), Zone: rapid.SampledFrom([]*time.Location{time.UTC, berlin}).Draw(t, "zone"),
			}
			start, end := c.WindowAt(now)
			gotStart, gotEnd := recent.at(c, now)
			require.Equal(t, [2]Micros{start, end}, [2]Micros{gotStart, gotEnd})
			now = rapid.SampledFrom([]Micros{now, start - 1, start, end - 1, end}).Draw(t, "next")
		}
	})
}
