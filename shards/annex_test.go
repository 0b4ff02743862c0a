package shards

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
)

var testTag = []byte("abc")

func (c *crowded) hasAnnex(name string) (ok bool) {
	c.with(name, func(tx Tx, key *Key) { _, ok = tx.Annex(key) })
	return ok
}

func (c *crowded) putWithAnnex(name string, expires micros, text string) {
	c.with(name, func(tx Tx, key *Key) {
		tx.Put(key, &Entry{Kind: 1, Expires: expires})
		tx.SetAnnex(key, testTag, []byte(text))
	})
}

func (c *crowded) putInFamily(f Family, tag []byte, expires micros) {
	var key Key
	c.SetHiddenKey(&key, 0, EndName(append(f.BeginName(nil, tag), "name"...)))
	var locks LockSet
	locks.AddUnclaimed(&key)
	tx := c.Lock(&locks, c.now)
	defer tx.Unlock()
	tx.PutHidden(&key, &Entry{Kind: 1, Expires: expires}, nil)
}

func TestAnAnnexIsTheLatestOrAbsentAndChangesNoEntry(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c, entries, annexes := &crowded{Store: New(Options{}), now: testStart}, map[string]Entry{}, map[string]string{}
	nameLengths, textLengths := []int{0, 3, 40, longKey - 5, 300}, []int{0, 0, 1, 8, 9, 9, 9, 30, maxAnnexLength}
	var found int
	for step := range 200_000 {
		c.now += 5
		n := random.IntN(4000)
		name := fmt.Sprintf("%05d", n) + strings.Repeat("x", nameLengths[n%len(nameLengths)])
		if entries[name].Expires <= c.now {
			delete(entries, name)
		}
		c.with(name, func(tx Tx, key *Key) {
			var got Entry
			tx.Get(key, &got)
			text, ok := tx.Annex(key)
			if want, isWanted := annexes[name]; got != entries[name] || ok && (!isWanted || string(text) != want) {
				require.Fail(t, "wrong record", "step %d: got %v and %q, want %v and %q", step, got, text, entries[name], want)
			}
			if ok {
				found++
			}
			if random.IntN(2) == 0 {
				got = randomEntry(random, c.now)
				tx.Put(key, &got)
				entries[name] = got
			}
			if random.IntN(2) == 0 && got.Expires > c.now {
				annexes[name] = strings.Repeat(string([]byte{byte(random.Uint32())}), textLengths[random.IntN(len(textLengths))])
				tx.SetAnnex(key, testTag, []byte(annexes[name]))
				text, _ = tx.Annex(key)
				require.Equal(t, annexes[name], string(text))
			}
		})
		if step%3000 == 0 {
			c.sweep()
		}
		if step%50_000 == 0 {
			c.putInFamily(FirstFamily, testTag, Never)
			clear(annexes)
		}
	}
	assert.Greater(t, found, 50_000)
	assert.Equal(t, recount(c.Store), c.Bytes())
}

func TestWhatVoidsAnAnnex(t *testing.T) {
	other := newTracked(Options{})
	other.putInFamily(FirstFamily, testTag, Never)
	written := other.cutAll(nil)
	other.putInFamily(FirstFamily, testTag, 0)
	deleted := other.cutAll(nil)

	for name, c := range map[string]struct {
		change func(*crowded)
		voids  bool
	}{
		"a write":             {func(c *crowded) { c.putInFamily(FirstFamily, testTag, 9) }, true},
		"a deletion":          {func(c *crowded) { c.putInFamily(FirstFamily, testTag, 0) }, true},
		"a sweep":             {func(c *crowded) { c.now = 5; c.sweep() }, true},
		"a replica's write":   {func(c *crowded) { require.NoError(t, c.Apply(written, 0, 0)) }, true},
		"a replica's removal": {func(c *crowded) { require.NoError(t, c.Apply(deleted, 0, 0)) }, true},
		"a restore":           {func(c *crowded) { require.NoError(t, c.Restore(written, 0, 0)) }, true},
		"another tag":         {func(c *crowded) { c.putInFamily(FirstFamily, []byte("abd"), 9) }, false},
		"a busy family":       {func(c *crowded) { c.putInFamily(FirstBusyFamily, testTag, 9) }, false},
		"a split":             {func(c *crowded) { c.fill("more", 5000, Never) }, false},
	} {
		store := &crowded{Store: New(Options{})}
		store.putInFamily(FirstFamily, testTag, 5)
		store.putWithAnnex("k", Never, "text")
		c.change(store)
		assert.Equal(t, c.voids, !store.hasAnnex("k"), name)
	}
}

func TestAnAnnexIsNotSavedAndLosesNoChange(t *testing.T) {
	c, replica := newTracked(Options{}), newTracked(Options{})
	for round := range 4 {
		for i := range 3000 {
			c.putWithAnnex(fmt.Sprint(i), c.now+micros(1+i%3), strings.Repeat("a", 1+round*i%20))
		}
		c.now++
		c.sweep()
		require.NoError(t, replica.Apply(c.cutAll(nil), c.now, c.now))
		require.Len(t, contents(t, c.Store, c.now), 2000)
		require.Equal(t, contents(t, c.Store, c.now), contents(t, replica.Store, c.now))
	}
}

func TestToMakeRoomForAnAnnexIsNoChange(t *testing.T) {
	c := newTracked(Options{})
	log := Entry{Kind: Kind(algorithms.Log), Expires: Never}
	algorithms.Decide(&log.State, &algorithms.Rule{Algorithm: algorithms.Log, Limit: algorithms.Units(9), Window: algorithms.Day}, &algorithms.Call{Cost: algorithms.Units(2)}, new(algorithms.Decision))
	c.put("k", log)
	c.fill("later", 9, Never)
	before := contents(t, c.Store, 0)["0k"]
	c.cutAll(nil)
	c.with("k", func(tx Tx, key *Key) { tx.SetAnnex(key, testTag, []byte("text")) })
	assert.True(t, c.hasAnnex("k"))
	assert.Empty(t, c.cutAll(nil))
	assert.Equal(t, before, contents(t, c.Store, 0)["0k"])
}

func TestARecordRestsOnlyWhileItsAnnexIsOfUseAndThereIsRoom(t *testing.T) {
	const keys, maxBytes = 5000, 4 << 20
	for name, c := range map[string]struct {
		text   string
		change func(*crowded)
		rests  bool
	}{
		"at rest": {"text", func(c *crowded) { c.sweep(); c.fill("more", keys, 2); c.now += restTime - 1 }, true},
		"too old": {"text", func(c *crowded) { c.sweep(); c.now += restTime + maxSweepDelay }, false},
		"deleted": {"text", func(c *crowded) {
			c.now = 0
			for i := range keys {
				c.put(fmt.Sprint(i), Entry{Expires: 2})
			}
		}, false},
		"no text": {"", func(*crowded) {}, false},
		"void":    {"text", func(c *crowded) { c.putInFamily(FirstFamily, testTag, Never) }, false},
		"half full": {"text", func(c *crowded) {
			c.sweep()
			c.fill("lasting", 4*keys, Never) // among which the resting ones are little waste
			c.put("big", Entry{Kind: 1, Expires: Never, State: algorithms.State{Object: &blob{size: maxBytes / 2}}})
		}, false},
	} {
		store := &crowded{Store: New(Options{MaxBytes: maxBytes})}
		for i := range keys {
			store.putWithAnnex(fmt.Sprint(i), 1, c.text)
		}
		store.now = 1
		c.change(store)
		store.sweep()
		var vacant int
		for seg := range store.stripes[7].tables[0].segments() {
			vacant += seg.records - int(seg.live)
		}
		assert.Equal(t, c.rests, vacant >= keys, name)
		assert.Equal(t, c.rests, vacant > 0, name)
		assert.Equal(t, c.rests, store.hasAnnex("7"), name)
	}
}

func TestDeletesDoNotPutOffTheSweep(t *testing.T) {
	store := &crowded{Store: New(Options{MaxBytes: 4 << 20})}
	for i := range maxRecords / 4 {
		store.putWithAnnex(fmt.Sprint(i), 1, "text")
	}
	store.now = 1
	store.sweep()
	store.put("brief", Entry{Kind: 1, Expires: 2})
	for store.now < 2+maxSweepDelay {
		store.now += algorithms.Second
		store.put("busy", Entry{Kind: 1, Expires: Never})
		store.with("busy", func(tx Tx, key *Key) { tx.Delete(key) })
		store.sweep()
	}
	usage := store.Walk(store.now).Usage()
	assert.Zero(t, usage.Stored())
}

func TestTheSweepComesLaterWhereRecordsRest(t *testing.T) {
	for text, wantedAtOnce := range map[string]int64{"": 1, "text": 0} {
		store := &crowded{Store: New(Options{MaxBytes: 4 << 20})}
		for i := range maxRecords / 4 {
			store.putWithAnnex(fmt.Sprint(i), 1, text)
		}
		store.now = 1
		store.sweep()
		before := store.Expirations()

		store.putWithAnnex("7", 2, text)
		store.now = 2 + algorithms.Second
		store.sweep()
		assert.Equal(t, wantedAtOnce, store.Expirations()-before, text)
		store.now = 2 + maxSweepDelay
		store.sweep()
		assert.EqualValues(t, 1, store.Expirations()-before, text)
	}
}
