package limiter

import (
	"math/bits"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/resp"
	"github.com/rlserver/rlserver/shards"
)

// ErrOutOfMemory refuses a call that needs room in a store that does not evict.
const ErrOutOfMemory resp.Error = "OOM command not allowed when used memory > 'maxmemory'."

// weight is how much the layer's key matters after its decision. It is the most
// if the same call would now be denied. Otherwise it grows with the share of the
// limit that is spent, and with the calls that eviction would forgive.
func (l *layer) weight() shards.Weight {
	const half = uint64(shards.MaxWeight) / 2
	d, cost := &l.decision, max(1, l.cost.Floor())
	if d.Remaining < cost {
		return shards.MaxWeight
	}
	spent := uint64(d.Limit - d.Remaining)
	doublings := max(0, bits.Len64(spent)-bits.Len64(uint64(cost))+1)
	return shards.Weight((half+1)*spent/uint64(d.Limit) + min(half, uint64(doublings)))
}

// isAtLimit reports whether a denial shows a key to be at its limit, which its
// last spend did not: the cost has risen, or the limit has fallen.
func (l *layer) isAtLimit() bool {
	return l.decision.Granted == 0 && l.decision.WaitMs > 0 && l.entry.Kind != 0 && l.entry.Weight < shards.MaxWeight
}

// room is what a store still takes.
type room uint8

const (
	roomForAll    room = iota
	roomForGrowth      // of the keys that are there, and for their bans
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

// lacks reports whether the request, if allowed, needs more room than there is.
func (r *Request) lacks(room room) bool {
	if r.has(optionPeek) || r.call.Mode == algorithms.Refund || r.call.Mode == algorithms.Release {
		return false
	}
	for i := range r.layers {
		l := &r.layers[i]
		if l.cost != (algorithms.Amount{}) && (l.entry.Kind == 0 || l.entry.State.Object != nil && room == roomForNothing) {
			return true
		}
	}
	return false
}
