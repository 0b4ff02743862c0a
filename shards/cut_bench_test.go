package shards

import (
	"fmt"
	"testing"

	"github.com/rlserver/rlserver/algorithms"
)

// BenchmarkCut takes two thirds of 100,000 buckets, as a cut does at full load.
func BenchmarkCut(b *testing.B) {
	const keys, now = 100_000, narrowEpoch + algorithms.Second
	s, changes := New(Options{}), new(Changes)
	s.TrackChanges()
	all := make([]Key, keys)
	for i := range all {
		all[i] = s.Key(0, fmt.Appendf(nil, "key:%012d", i))
	}
	for b.Loop() {
		b.StopTimer()
		for i := range keys * 2 / 3 {
			var locks LockSet
			locks.Add(&all[i])
			tx := s.Lock(&locks, now)
			tx.Put(&all[i], &Entry{Kind: 1, Expires: now + algorithms.Second, State: algorithms.State{Time: now}})
			tx.Unlock()
		}
		b.StartTimer()
		s.Cut(changes)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*keys*2/3), "ns/record")
}
