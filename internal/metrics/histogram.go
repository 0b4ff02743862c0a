package metrics

import (
	"math"
	"sort"
	"sync/atomic"

	dto "github.com/prometheus/client_model/go"
)

// Histogram counts values in buckets, and is safe for concurrent use. A reading's count
// always agrees with its buckets, but its sum may differ by the observations under way.
// All cores write the same cache lines, so give it a sample of anything frequent.
type Histogram struct {
	bounds  []float64
	counts  []atomic.Uint64 // the last is for values above every bound
	sumBits atomic.Uint64
}

// NewHistogram makes buckets whose upper bounds begin at first, which must be above
// 0, and grow by factor, which must be above 1.
func NewHistogram(first, factor float64, buckets int) *Histogram {
	h := &Histogram{counts: make([]atomic.Uint64, buckets+1)}
	for bound := first; len(h.bounds) < buckets; bound *= factor {
		h.bounds = append(h.bounds, bound)
	}
	return h
}

// Observe counts a value, without allocating.
func (h *Histogram) Observe(value float64) {
	h.counts[sort.SearchFloat64s(h.bounds, value)].Add(1)
	for {
		old := h.sumBits.Load()
		if h.sumBits.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+value)) {
			return
		}
	}
}

func (h *Histogram) read() *dto.Histogram {
	var count uint64
	buckets := make([]*dto.Bucket, len(h.bounds))
	for i, bound := range h.bounds {
		count += h.counts[i].Load()
		buckets[i] = &dto.Bucket{UpperBound: new(bound), CumulativeCount: new(count)}
	}
	count += h.counts[len(h.bounds)].Load()
	return &dto.Histogram{Bucket: buckets, SampleCount: &count, SampleSum: new(math.Float64frombits(h.sumBits.Load()))}
}
