package shards

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/base/slot"
)

// grouped is a store whose family records are all in one slot, and in the group of their text's first byte.
type grouped struct{ *Store }

func newGrouped(isPartitioned bool) grouped {
	options := Options{GroupOf: func(text []byte) uint64 { return uint64(text[0]) }}
	if isPartitioned {
		options.StripeOf = func(name []byte) uint8 { return uint8(StripeOfSlot(slot.Of(name))) }
	}
	s := New(options)
	s.RaiseFormat(LatestFormat)
	s.SetRole(0, Serving)
	s.ExtendLease(Never)
	s.TrackChanges()
	return grouped{s}
}

func familyName(text string) []byte {
	return EndName(append(FirstFamily.BeginName(nil, slot.Tag(0)), text...))
}

func idName(id int) []byte { return fmt.Appendf(nil, "{%s}%016d", slot.Tag(0), id) }

// put deletes the record if the kind is 0.
func (g grouped) put(name []byte, kind Kind, value []byte) {
	var locks LockSet
	key := g.HiddenKey(0, name)
	locks.Add(&key)
	tx := g.Lock(&locks, 1)
	defer tx.Unlock()
	entry := Entry{Kind: kind, Weight: Pinned, Expires: Never}
	if isTransient(name) {
		entry.Weight, entry.Expires = MaxWeight, 9
	}
	tx.PutHidden(&key, &entry, value)
}

func (g grouped) clear() {
	var all LockSet
	all.AddOwn()
	tx := g.Lock(&all, 1)
	defer tx.Unlock()
	tx.Clear(0)
}

func (g grouped) members(t *testing.T, group byte) (texts []string) {
	for place := Place(0); place < LastPlace; {
		require.NoError(t, g.Read(0, 1, func(r Reader) {
			place = r.ListGroup(uint64(group), place, 50, func(name []byte, _ *Entry, _ []byte) { texts = append(texts, string(FamilyText(name))) })
		}))
	}
	slices.Sort(texts)
	return texts
}

func TestAGroupHasItsRecordsAsTheyComeGrowAndGo(t *testing.T) {
	g, random, want := newGrouped(false), rand.New(rand.NewPCG(1, 1)), map[string]bool{}
	for i := range 30_000 {
		text, kind := fmt.Sprintf("%c%d", "ab"[i%2], random.IntN(3000)), Kind(min(1, random.IntN(3)))
		g.put(familyName(text), kind, bytes.Repeat([]byte{1}, random.IntN(200)))
		if text[0] == 'a' {
			want[text] = kind != 0
		}
	}
	maps.DeleteFunc(want, func(_ string, isThere bool) bool { return !isThere })
	assert.Equal(t, slices.Sorted(maps.Keys(want)), g.members(t, 'a'))
	assert.Empty(t, g.members(t, 'c'))
	g.ClearStripe(0)
	assert.Empty(t, g.members(t, 'a'))
	assert.Zero(t, g.Bytes())
}

func TestAClearSparesWhatIsLastingHereAndInACopy(t *testing.T) {
	for _, isPartitioned := range []bool{false, true} {
		g, follower := newGrouped(isPartitioned), newGrouped(isPartitioned)
		pause := EndName(Transient.BeginName(nil, slot.Tag(0)))
		expect := func(ids int, isPaused bool, texts ...string) {
			var changes Changes
			g.Cut(&changes)
			require.NoError(t, follower.Apply(changes.Records, 1, 1))
			for _, s := range []grouped{g, follower} {
				usage := s.Walk(1).Usage()
				assert.Equal(t, ids, usage.Hidden())
				assert.Equal(t, texts, s.members(t, 'a'))
				require.NoError(t, s.Read(0, 1, func(r Reader) {
					entry, _ := r.GetHidden(pause)
					assert.Equal(t, isPaused, entry.Kind != 0 && s.MayHoldTransient(slot.Tag(0), 1))
				}))
			}
		}
		g.put(familyName("a1"), 1, nil)
		g.put(familyName("a2"), 1, nil)
		g.put(idName(1), 1, nil)
		g.put(idName(2), LastingKind, nil)
		g.put(idName(3), LastingKind, nil)
		g.put(pause, 1, nil)
		expect(3, true, "a1", "a2")

		g.put(familyName("a1"), 0, nil)
		g.put(familyName("a3"), 1, nil)
		g.put(idName(2), 0, nil)
		g.put(idName(4), 1, nil)
		g.clear()
		expect(1, false, "a2", "a3")

		g.put(idName(3), 0, nil) // the last, whose end must still be told
		g.put(pause, 1, nil)
		g.clear()
		g.clear()
		expect(0, false, "a2", "a3")

		g.clear()
		g.put(pause, 1, nil)
		expect(0, true, "a2", "a3")
	}
}
