package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/core/txn"
	"github.com/rlserver/rlserver/shards"
)

// wait commits, and opens the view again later.
func (d *database) wait(t *testing.T, ms int64) {
	require.NoError(t, d.Commit())
	d.Close()
	d.nowMs += ms
	d.begin()
}

func (d *database) storedFields() int {
	h := d.Get([]byte("a")).State.Object.(*hash)
	if h.large == nil {
		return h.packed.len()
	}
	return len(h.large.elements)
}

func TestASmallHashStaysSmallWhenItsFieldsExpire(t *testing.T) {
	d := newDatabase()
	d.do("hsetex a PX 5 FIELDS 2 30000000 1 30000001 1")
	assert.Equal(t, new(hash).Size(), d.Get([]byte("a")).State.Object.Size())
}

func TestFieldsKeepTheirExpiriesWhenAHashOutgrowsItsPackedForm(t *testing.T) {
	for _, pair := range []string{strings.Repeat("n", maxPackedName+1) + " 1", "n " + strings.Repeat("v", maxPackedValue+1)} {
		d := newDatabase()
		d.do("hset a lasting 1")
		d.do("hsetex a PX 5 FIELDS 1 f 1")
		d.do("hset a " + pair)
		d.play(t, "hpttl a FIELDS 2 lasting f -> -1 5")
		d.wait(t, 5)
		d.play(t, "hlen a -> 2")
	}
}

func TestABusySlidingWindowDoesNotGrow(t *testing.T) {
	const windowMs = 5
	for _, fieldsPerCall := range []int{1, 100} {
		d := newDatabase()
		for call := range 200 {
			var pairs strings.Builder
			for i := range fieldsPerCall {
				fmt.Fprintf(&pairs, " %d:%d 1", call, i)
			}
			require.Equal(t, "1", d.do(fmt.Sprintf("hsetex a PX %d FIELDS %d%s", windowMs, fieldsPerCall, &pairs)))
			require.LessOrEqual(t, d.storedFields(), windowMs*fieldsPerCall)
			d.wait(t, 1)
		}
	}
}

func TestOnlyAWalkOfTheWholeHashPaysForABacklog(t *testing.T) {
	const expired = 2000
	d := newDatabase()
	d.do("hset a lasting 1")
	for i := range expired {
		d.do(fmt.Sprintf("hsetex a PX 1 FIELDS 1 %d 1", i))
	}
	d.wait(t, 1)
	d.play(t, `
		hlen a -> 1
		hget a 999 -> (nil)
		hincrby a 999 5 -> 5
		httl a FIELDS 2 998 999 -> -2 -1
		hdel a 997 999 -> 1
		hsetnx a 996 1 -> 1
		hgetdel a FIELDS 2 995 996 -> (nil) 1
		hscan a 0 COUNT 5000 -> 0 lasting 1`)
	assert.Greater(t, d.storedFields(), expired-10*dropsPerCommand)
	d.play(t, "hgetall a -> lasting 1")
	assert.Equal(t, 1, d.storedFields())
}

func TestTheStoreFreesAHashOnceAllItsFieldsHaveExpired(t *testing.T) {
	d := newDatabase()
	d.do("hsetex a PX 5 FIELDS 2 f 1 g 1")
	d.do("pexpire a 1000")
	d.wait(t, 5)
	d.Close()
	walker := d.store.Walk(algorithms.Micros(d.nowMs) * algorithms.Millisecond)
	for cursor := walker.Sweep(0); cursor != 0; {
		cursor = walker.Sweep(cursor)
	}
	assert.EqualValues(t, 1, d.store.Expirations())
}

func TestAKeyKeepsItsOwnExpiryBesideItsFields(t *testing.T) {
	newDatabase().play(t, `
		hsetex a PX 1500 FIELDS 1 f 1 -> 1
		httl a FIELDS 1 f -> 2
		hexpiretime a FIELDS 1 f -> 1800000002
		pttl a -> -1
		pexpire a 9000 NX -> 1
		pexpiretime a -> 1800000009000
		renamenx a b -> 1
		hpttl b FIELDS 1 f -> 1500
		set b 1 KEEPTTL -> OK
		pttl b -> 9000`)
}

func TestAFieldsExpiryIsAChangeToAWatchedKey(t *testing.T) {
	d := newDatabase()
	d.do("hsetex a PX 1 FIELDS 1 early 1")
	d.do("hsetex a PX 3 FIELDS 1 late 1")
	d.do("hset a lasting 1")
	d.wait(t, 1)
	d.Close()
	d.Declare(0, []byte("a"))
	d.Claim()
	var watches txn.Watches
	require.NoError(t, watches.Add(d.View, byteStrings("a")))
	d.wait(t, 0)

	d.do("hgetall a") // which drops the early one
	d.wait(t, 1)
	assert.False(t, watches.Changed(d.View))
	d.wait(t, 1)
	assert.True(t, watches.Changed(d.View))
}

func TestNoFieldExpiresWhileOlderNodesRemain(t *testing.T) {
	d := newDatabaseIn(shards.SecondFormat)
	d.play(t, "hsetex a FIELDS 1 f 1 -> 1")
	for _, line := range []string{"hexpire a 9 FIELDS 1 f", "hgetex a EX 9 FIELDS 1 f", "hsetex a EX 9 FIELDS 1 f 2"} {
		_, err := d.call(line)
		assert.ErrorIs(t, err, shards.ErrNotUpgraded, line)
	}
	d.play(t, "hgetex a PERSIST FIELDS 1 f -> 1")
}
