package replay

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/rlserver/rlserver/algorithms"
)

// minSweepInterval is in requests.
const minSweepInterval = 1 << 16

// budget keeps what is known of subjects within a bound on memory.
type budget struct {
	max int64 // 0 for none
	// logBytes is what the subjects' sliding logs took at the last sweep.
	logBytes   int64
	sinceSweep int
}

// sweepIfDue is called for each request. It waits for as many as there are subjects and per
// values, so that sweeping costs each request the same however many those are.
func (b *budget) sweepIfDue(set *subjects, e *enforcer, now algorithms.Micros) {
	b.sinceSweep++
	if b.sinceSweep >= max(minSweepInterval, len(set.all)+len(set.perTracks)) {
		e.sweep(now)
		b.logBytes, b.sinceSweep = set.sweep(now), 0
	}
}

func (b *budget) check(set *subjects, e *enforcer) error {
	if b.max > 0 && set.bytes+b.logBytes+e.store.Bytes() > b.max {
		return fmt.Errorf("the first %s subjects need more than %s: raise --maxmemory, or replay part of the log",
			humanize.Comma(int64(len(set.all))), humanize.IBytes(uint64(b.max)))
	}
	return nil
}
