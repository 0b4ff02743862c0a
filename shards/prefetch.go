package shards

import (
	"unsafe"

	"github.com/rlserver/rlserver/internal/cpu"
)

// Prefetch starts to bring the keys' records into the processor's cache.
//
// Finding a key misses the cache twice, in the index and then in a page. Taken a
// few dozen keys at a time the misses overlap, where one by one they would add up.
func (s *Store) Prefetch(keys []Key) {
	for i := range keys {
		s.prefetch(&keys[i], false)
	}
	for i := range keys {
		s.prefetch(&keys[i], true)
	}
}

func (s *Store) prefetch(key *Key, isIndexCached bool) {
	stripe := &s.stripes[key.stripe]
	if !stripe.mu.TryLock() { // a hint is not worth waiting for
		return
	}
	switch seg := stripe.tables[key.db].segmentAt(position(key.hash)); {
	case seg == nil:
	case !isIndexCached:
		cpu.Prefetch(unsafe.Pointer(&seg.index[key.hash%indexSlots]))
	default:
		if at, _, ok := seg.nextCandidate(key.hash, key.hash); ok {
			r := seg.record(at)
			cpu.Prefetch(unsafe.Pointer(&r[0]))
			cpu.Prefetch(unsafe.Pointer(&r[min(granulesFor(len(key.name))*granule, len(r))-1]))
			cpu.Prefetch(unsafe.Pointer(&seg.live))
			cpu.Prefetch(unsafe.Pointer(&seg.nextSweep))
		}
	}
	stripe.mu.Unlock()
}
