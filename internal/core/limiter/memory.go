package limiter

import (
	"math/bits"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/shards"
)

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
	roomByShare        // for ids and pinned keys
	roomForGrowth      // of the keys that are there, and for their bans and ids
	roomForNothing
)

func roomIn(store *shards.Store, req *Request) room {
	switch {
	case !store.RefusesKeys() && req.Filler == nil:
		return roomForAll
	case !store.RefusesKeys():
		return roomByShare
	case !store.RefusesGrowth():
		return roomForGrowth
	}
	return roomForNothing
}

// findShortage returns why there is no room for the request if it is allowed, or else 0.
func (e *evaluation) findShortage() shards.Shortage {
	r := e.request
	addsKey, addsFirm, grows, isEstablished := false, r.ID != nil, r.ID != nil, false
	spends := !r.Peek && r.Mode != algorithms.Refund && r.Mode != algorithms.Release
	for i := range r.limits() {
		layer, entry := &r.Layers[i], &r.Layers[i].Entry
		isNew, isPinned, hasObject := entry.Kind == 0 && (layer.Meter == nil || layer.Meter.IsNew()), entry.Weight == shards.Pinned, entry.State.Object != nil
		isEstablished = isEstablished || !isNew
		addsFirm = addsFirm || e.result.IsDurable && entry.Kind != 0 && !isPinned // whatever it costs
		if !spends || layer.Cost == (algorithms.Amount{}) {
			continue
		}
		addsKey, grows = addsKey || isNew, grows || hasObject
		addsFirm = addsFirm || isPinned && hasObject || isNew && e.result.IsDurable
	}
	switch {
	case e.room >= roomForGrowth && addsKey, e.room == roomForNothing && grows:
		return shards.OfAll
	case r.Filler == nil || !addsFirm:
		return 0
	}
	isEstablished = isEstablished || r.Policy != nil && r.Policy.Extension != nil && r.Policy.Extension.HasRecords()
	return e.store.FindShortage(r.Filler, 0, isEstablished, e.now)
}

func (e *evaluation) refuse() error { return e.store.Refuse(e.request.Filler, e.shortage, e.now) }
