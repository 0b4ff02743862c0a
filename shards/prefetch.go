package shards

import (
	"slices"
)

// prefetchWidth is how many keys' misses are overlapped.
const prefetchWidth = 32

// Prefetch brings the keys' records into the processor's cache.
//
// Finding a key misses the cache three times over: in the index, in the list of pages,
// and in a page. Taken a level at a time for a few dozen keys the misses overlap, where
// key by key they would add up.
func (s *Store) Prefetch(keys []Key) {
	for some := range slices.Chunk(keys, prefetchWidth) {
		s.prefetch(some)
	}
}

// prefetch reads what it wants cached, and returns the sum so that the reads are not
// optimised away. A prefetch instruction does worse: many in a row get dropped.
//
// It takes no lock, since a lock waits for every miss before it. So it races with
// writers, but harmlessly: each read is of one word, each index is in bounds whatever
// is read, and nothing is decided by it.
//
//go:norace
//go:noinline
func (s *Store) prefetch(keys []Key) (sum uint64) {
	var segments [prefetchWidth]*segment
	keys = keys[:min(len(keys), prefetchWidth)]
	for i := range keys {
		key := &keys[i]
		if directory := s.directories[key.db%Databases][key.stripe].Load(); directory != nil {
			segments[i] = (*directory)[key.hash>>32*uint64(len(*directory))>>32]
		}
	}
	for i := range keys {
		if seg, key := segments[i], &keys[i]; seg != nil {
			stripe := &s.stripes[key.stripe]
			sum += uint64(seg.index[key.hash%indexSlots]) + seg.changedRuns + stripe.layout
		}
	}
	for i := range keys {
		seg, hash := segments[i], keys[i].hash
		if seg == nil {
			continue
		}
		// To choose between two slots takes no branch, which would often be mispredicted.
		slot, next := seg.index[hash%indexSlots], seg.index[(hash+1)%indexSlots]
		if slot^slotTag(hash) > refMask {
			slot = next
		}
		at := ref(slot&refMask - 1)
		if p := seg.pages[at/pageGranules%maxPages]; p != nil {
			start := uint(at%pageGranules) * granule
			sum += uint64(p[start]) + uint64(p[(start+uint(narrow)+uint(len(keys[i].name))-1)%pageSize])
		}
		if changed := seg.changed; changed != nil {
			sum += changed[int(at/64)%len(changed)]
		}
	}
	return sum
}

// prefetchRecords overlaps the misses of reading some of a segment's records, under its
// stripe's lock.
//
//go:noinline
func (s *segment) prefetchRecords(refs []ref) (sum byte) {
	for _, at := range refs {
		r := s.record(at)
		sum += r[0] + r[min(int(wide), len(r)-1)]
	}
	return sum
}
