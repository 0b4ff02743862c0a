package limiter

import (
	"math/bits"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/fault"
	"github.com/rlserver/rlserver/shards"
)

// ErrOutOfMemory refuses a call that needs room in a store that can evict nothing.
// The words are Redis's, which clients match on.
var ErrOutOfMemory = fault.New(fault.Full, "command not allowed when used memory > 'maxmemory'.")

// weightAfter is how much a key matters after it has been spent from. It is the most
// if the same call would now be denied. Otherwise it grows with the share of the
// limit that is spent, and with the calls that eviction would forgive.
func weightAfter(d *algorithms.Decision, cost int64) shards.Weight {
	const half = uint64(shards.MaxWeight) / 2
	cost = max(1, cost)
	if d.Remaining < cost {
		return shards.MaxWeight
	}
	spent := uint64(d.Limit - d.Remaining)
	doublings := max(0, bits.Len64(spent)-bits.Len64(uint64(cost))+1)
	return shards.Weight((half+1)*spent/uint64(d.Limit) + min(half, uint64(doublings)))
}

// isAtLimit reports whether a denial shows a live key to be at its limit, which its
// last spend did not: the cost has risen, or the limit has fallen.
func isAtLimit(d *algorithms.Decision, weight shards.Weight) bool {
	return d.Granted == 0 && d.WaitMs > 0 && weight < shards.MaxWeight
}

// pin keeps the request's keys from being evicted.
func (e *evaluation) pin() {
	limits := e.request.limits()
	for i := range limits {
		if l := &limits[i]; l.Entry.Kind == shards.Kind(l.Rule.Algorithm) && l.Entry.Weight != shards.Pinned {
			l.Entry.Weight, l.Changed = shards.Pinned, true
		}
	}
}

// room is what a store still takes.
type room uint8

const (
	roomForAll    room = iota
	roomForGrowth      // of the keys that are there, and for their bans and ids
	roomForNothing
)

func roomIn(store *shards.Store) room {
	switch {
	case !store.RefusesKeys():
		return roomForAll
	case !store.RefusesGrowth():
		return roomForGrowth
	}
	return roomForNothing
}

// lacksRoom reports whether the layers, if allowed, need more room than there is.
func (e *evaluation) lacksRoom(limits []Layer) bool {
	r := e.request
	if r.ID != nil && e.room == roomForNothing {
		return true
	}
	if r.Peek || r.Mode == algorithms.Refund || r.Mode == algorithms.Release {
		return false
	}
	for i := range limits {
		layer, entry := &limits[i], &limits[i].Entry
		isNew := entry.Kind == 0 && (layer.Meter == nil || layer.Meter.IsNew())
		if layer.Cost != (algorithms.Amount{}) && (isNew || entry.State.Object != nil && e.room == roomForNothing) {
			return true
		}
	}
	return false
}
