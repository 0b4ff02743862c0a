package txn

import (
	"errors"

	"github.com/rlserver/rlserver/internal/core/limiter"
	"github.com/rlserver/rlserver/shards"
)

// A key that has been used twice outweighs any limiter that has been called once.
const firstUseWeight, secondUseWeight shards.Weight = 1, 3

// SetWeight raises the weight of a key that the view holds.
func (v *View) SetWeight(name []byte, weight shards.Weight) { v.Slot(name).Weight = weight }

// noteUse makes each key a little heavier. Nothing tells how near its limit a
// script's key is, but one that is has been used often, and a flood's only once.
func (v *View) noteUse() {
	for _, s := range v.slots {
		if s.Kind >= limiter.FirstFreeKind {
			s.Weight = firstUseWeight
			if s.loadedWeight > 0 {
				s.Weight = min(max(s.loadedWeight+1, secondUseWeight), shards.MaxWeight-1)
			}
		}
	}
}

// maxCopied bounds what a view's commands make beyond their arguments. It keeps all of that, to roll back.
const maxCopied = 64 << 20

var errCopied = errors.New("one script or transaction can make at most 64 MiB of values by APPEND, SETRANGE and the STORE commands")

// NoteCopy comes before a write of a value that was made from stored ones. The first always fits.
func (v *View) NoteCopy(size int) error {
	if v.copied >= maxCopied {
		return errCopied
	}
	v.copied += size
	return nil
}

// size is 0 for an absent key.
func (s *Slot) size() int {
	switch {
	case !s.Exists():
		return 0
	case s.State.Object == nil:
		return 1
	}
	return s.State.Object.Size()
}

// Bytes returns about how much the keys in hand take.
func (v *View) Bytes() (total int) {
	for _, s := range v.slots {
		total += s.size()
	}
	return total
}

// ChargeTo names the policy and the subject that the view's writes are for, unless it is nil. The first stands.
func (v *View) ChargeTo(f *shards.Filler) {
	if f != nil && v.filler.Subject == nil {
		v.subject = append(v.subject[:0], f.Subject...)
		v.filler = shards.Filler{User: f.User, Policy: f.Policy, Subject: v.subject}
	}
}

// fillerIfCrowded returns nil unless the store is, with the view's writes.
func (v *View) fillerIfCrowded() *shards.Filler {
	gain := 0
	for _, s := range v.slots {
		gain += s.gain()
	}
	if len(v.slots) == 0 || !v.store.WouldBeCrowded(gain) {
		return nil
	}
	if v.filler.Subject == nil {
		v.filler = shards.Filler{User: v.User, Subject: v.slots[0].name}
	}
	return &v.filler
}

// findShortage returns why there is no room for the view's writes, or else 0.
func (v *View) findShortage(filler *shards.Filler) shards.Shortage {
	if v.lacksRoom() {
		return shards.OfAll
	}
	if filler == nil || v.reach == reachedFlush {
		return 0
	}
	firm, isEstablished := 0, false
	for _, s := range v.slots {
		isID, isPinned := s.isHidden() && !shards.HasFamily(s.name), s.Weight == shards.Pinned
		if isPinned && s.loadedWeight != shards.Pinned {
			firm += s.bytes()
		} else if isID || isPinned {
			firm += s.gain()
		}
		isEstablished = isEstablished || s.loadedSize > 0
	}
	if firm == 0 {
		return 0
	}
	return v.store.FindShortage(filler, firm, isEstablished, v.now)
}

// bytes returns about what the store takes for a key that is there.
func (s *Slot) bytes() int {
	const overhead = 48
	return overhead + len(s.name) + len(s.value) + s.size()
}

// gain returns about what the slot adds to the store.
func (s *Slot) gain() int {
	if s.loadedSize == 0 && s.Exists() {
		return s.bytes()
	}
	return max(0, s.size()-s.loadedSize)
}

// lacksRoom reports whether the view, all told, adds what the store refuses. A
// flush cannot be undone, so what comes with one is let in.
func (v *View) lacksRoom() bool {
	if !v.store.RefusesKeys() || v.reach == reachedFlush {
		return false
	}
	keys, bytes := 0, 0
	for _, s := range v.slots {
		size := s.size()
		bytes += size - s.loadedSize
		if !s.isHidden() { // which counts as the growth of the key that it belongs to
			keys += min(size, 1) - min(s.loadedSize, 1)
		}
	}
	return keys > 0 || bytes > 0 && v.store.RefusesGrowth()
}
