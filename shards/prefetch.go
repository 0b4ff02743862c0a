package shards

import (
	"slices"
	"unsafe"

	"github.com/rlserver/rlserver/internal/cpu"
)

// prefetchWidth is how many keys' misses are overlapped.
const prefetchWidth = 32

// Prefetch starts to bring the keys' records into the processor's cache.
//
// Finding a key misses the cache three times over: in the index, in the list of pages,
// and in a page. Taken a level at a time for a few dozen keys the misses overlap, where
// key by key they would add up.
func (s *Store) Prefetch(keys []Key) {
	for some := range slices.Chunk(keys, prefetchWidth) {
		s.prefetch(some)
	}
}

// prefetch takes no lock, since a lock waits for every miss before it. So it races with
// writers, but harmlessly: each read is of one word, each index is in bounds whatever
// is read, and a stale value costs only a wasted hint.
//
//go:norace
func (s *Store) prefetch(keys []Key) {
	var segments [prefetchWidth]*segment
	var refs [prefetchWidth]ref
	var lines [4 * prefetchWidth]unsafe.Pointer

	n := 0
	for i := range keys {
		key := &keys[i]
		if directory := s.directories[key.db%Databases][key.stripe].Load(); directory != nil {
			seg := (*directory)[key.hash>>32*uint64(len(*directory))>>32]
			segments[i] = seg
			lines[n], lines[n+1], lines[n+2] = unsafe.Pointer(&seg.index[key.hash%indexSlots]), unsafe.Pointer(&seg.live), unsafe.Pointer(&seg.nextSweep)
			lines[n+3] = unsafe.Pointer(&s.stripes[key.stripe])
			n += 4
		}
	}
	cpu.Prefetch(lines[:n])

	n = 0
	for i := range keys {
		if seg, hash := segments[i], keys[i].hash; seg != nil {
			slot := seg.index[hash%indexSlots]
			for probe := hash + 1; slot != 0 && (slot^uint16(hash))&^refMask != 0 && probe < hash+8; probe++ {
				slot = seg.index[probe%indexSlots]
			}
			refs[i] = ref(slot&refMask - 1)
			lines[n] = unsafe.Pointer(&seg.pages[refs[i]/pageGranules%maxPages])
			n++
		}
	}
	cpu.Prefetch(lines[:n])

	n = 0
	for i := range keys {
		if seg := segments[i]; seg != nil {
			if p, start := seg.pages[refs[i]/pageGranules%maxPages].page, int(refs[i]%pageGranules)*granule; p != nil {
				lines[n], lines[n+1] = unsafe.Pointer(&p[start]), unsafe.Pointer(&p[min(start+headerSize+len(keys[i].name), pageSize)-1])
				n += 2
			}
		}
	}
	cpu.Prefetch(lines[:n])
}
