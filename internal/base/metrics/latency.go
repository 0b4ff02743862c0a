package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// latencyBounds are the round numbers that objectives name. None is over 2.5 times the one before.
var latencyBounds = [...]time.Duration{
	10 * time.Microsecond, 25 * time.Microsecond, 50 * time.Microsecond,
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2 * time.Millisecond, 5 * time.Millisecond,
	10 * time.Millisecond, 20 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 200 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second,
}

// Latency is a histogram of how long calls took. Unlike Prometheus's own, it takes a batch of calls in one
// step, and has lanes, so that cores do not fight over a cache line. It is safe for concurrent use.
type Latency struct {
	lanes [32]struct {
		// counts has one more, for the calls past the last bound.
		counts [len(latencyBounds) + 1]atomic.Uint64
		micros atomic.Uint64
		_      [64]byte
	}
}

// Observe counts calls that each took the same time. The lane is any number that the caller keeps to.
func (l *Latency) Observe(lane uint32, took time.Duration, calls int) {
	bucket := 0
	for bucket < len(latencyBounds) && took > latencyBounds[bucket] {
		bucket++
	}
	own := &l.lanes[lane%uint32(len(l.lanes))]
	own.counts[bucket].Add(uint64(calls))
	own.micros.Add(uint64(calls) * uint64(took.Microseconds()))
}

// Latency reports a histogram in seconds, after the namespace.
func (s Scrape) Latency(name, help string, l *Latency, labels ...Label) {
	var calls, micros uint64
	buckets := make(map[float64]uint64, len(latencyBounds))
	for bucket := range len(latencyBounds) + 1 {
		for i := range l.lanes {
			calls += l.lanes[i].counts[bucket].Load()
		}
		if bucket < len(latencyBounds) {
			buckets[latencyBounds[bucket].Seconds()] = calls
		}
	}
	for i := range l.lanes {
		micros += l.lanes[i].micros.Load()
	}
	s.add(Namespace+"_"+name, help, labels, func(desc *prometheus.Desc) (prometheus.Metric, error) {
		return prometheus.NewConstHistogram(desc, calls, float64(micros)/1e6, buckets)
	})
}
