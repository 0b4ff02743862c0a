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
	var refs [prefetchWidth]ref
	for i := range keys {
		key := &keys[i]
		if directory := s.directories[key.db%Databases][key.stripe].Load(); directory != nil {
			segments[i] = (*directory)[key.hash>>32*uint64(len(*directory))>>32]
		}
	}
	for i, seg := range segments[:len(keys)] {
		if seg != nil {
			sum += uint64(seg.index[keys[i].hash%indexSlots]) + seg.changedRuns + s.stripes[keys[i].stripe].layout
		}
	}
	for i, seg := range segments[:len(keys)] {
		if seg != nil {
			hash := keys[i].hash
			slot := seg.index[hash%indexSlots]
			for probe := hash + 1; slot != 0 && (slot^uint16(hash))&^refMask != 0 && probe < hash+8; probe++ {
				slot = seg.index[probe%indexSlots]
			}
			refs[i] = ref(slot&refMask - 1)
		}
	}
	for i, seg := range segments[:len(keys)] {
		if seg == nil {
			continue
		}
		if p, start := seg.pages[refs[i]/pageGranules%maxPages], int(refs[i]%pageGranules)*granule; p != nil {
			sum += uint64(p[start]) + uint64(p[min(start+int(narrow)+len(keys[i].name), pageSize)-1])
		}
		if changed := seg.changed; changed != nil {
			sum += changed[int(refs[i]/64)%len(changed)]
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
