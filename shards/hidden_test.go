package shards

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (c *crowded) withHidden(number int, do func(*Tx, *Key)) {
	key := c.HiddenKey(0, fmt.Appendf(nil, "%0*d", HiddenNameSize, number))
	key.stripe = 7
	var locks LockSet
	locks.Add(&key)
	tx := c.Lock(&locks, c.now)
	defer tx.Unlock()
	do(tx, &key)
}

func randomValue(random *rand.Rand) []byte {
	sizes := []int{0, 1, 10, 10, 10, longKey - HiddenNameSize - 1, longKey - HiddenNameSize, 500}
	return bytes.Repeat([]byte{byte(random.Uint32())}, sizes[random.IntN(len(sizes))])
}

func TestHiddenRecordsBehaveAsAMapThatNoWalkSees(t *testing.T) {
	type held struct {
		entry Entry
		value string
	}
	random := rand.New(rand.NewPCG(1, 2))
	c, model := &crowded{Store: New(Options{}), now: testStart}, map[int]held{}
	for step := range 100_000 {
		c.now++
		n := random.IntN(5000)
		if model[n].entry.Expires <= c.now {
			delete(model, n)
		}
		c.withHidden(n, func(tx *Tx, key *Key) {
			var got held
			got.value = string(tx.GetHidden(key, &got.entry))
			if got != model[n] {
				require.Fail(t, "wrong record", "step %d: got %v, want %v", step, got, model[n])
			}
			entry, value := randomEntry(random, c.now), randomValue(random)
			entry.State.Object = nil
			tx.PutHidden(key, &entry, value)
			model[n] = held{entry, string(value)}
		})
		if step%5000 == 0 {
			c.sweep()
		}
	}
	usage := c.Walk(c.now).Usage()
	assert.Greater(t, usage.Hidden(), 1000)
	assert.Zero(t, usage.Stored()+c.Walk(c.now).Count(0))
	c.Walk(c.now).Scan(0, 0, 1000, func([]byte, Kind) { t.Error("a scan has found one") })
	assert.Equal(t, recount(c.Store), c.Bytes())

	c.now += 60_000
	c.sweep()
	assert.Zero(t, c.Bytes())
}
