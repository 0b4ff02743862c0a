package shards

import "github.com/rlserver/rlserver/algorithms"

// Transient is the one family whose records Clear removes, as it does keys. They need a store that IsUpgraded.
const Transient = FirstFamily - 1

func isTransient(name []byte) bool { return Family(name[0]) == Transient }

// MayHoldTransient reports false once all such records that a tag's stripe has had have expired. It takes no lock.
func (s *Store) MayHoldTransient(tag []byte, now algorithms.Micros) bool {
	return s.mayHoldTransient(stripeOfTag(tag), now)
}

func (s *Store) mayHoldTransient(stripe uint8, now algorithms.Micros) bool {
	return s.transientUntil[stripe].Load() > int64(now)
}

// sawTransient needs the stripe's lock.
func (s *Store) sawTransient(stripe uint8, expires algorithms.Micros) {
	until := &s.transientUntil[stripe]
	until.Store(max(until.Load(), int64(expires)))
}
