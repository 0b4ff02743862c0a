package shards

import "github.com/rlserver/rlserver/algorithms"

// A key that lives for only a moment would seldom have an annex. So when one expires whose annex
// has any text, its record rests: rebuilding a segment keeps it, vacant, for up to restTime.
// The end of that time is in the record's third word, which is 0 in any other vacant record.
const (
	restTime    = 10 * algorithms.Minute
	restEndWord = 2
)

// maxSweepDelay is how late a segment is swept that is full of resting records.
const maxSweepDelay = 10 * algorithms.Second

// hasRoomToRest leaves half of memory for the keys that come before the sweep has freed resting records.
func (s *Store) hasRoomToRest() bool { return s.used.Load() <= s.options.MaxBytes/2 }

func (s *segment) mustEndRest() bool { return s.resting > 0 && !s.store.hasRoomToRest() }

// sweepDelay spares the sweep from reading resting records every second, only to leave them as they are.
func (s *segment) sweepDelay() algorithms.Micros {
	return maxSweepDelay * algorithms.Micros(s.resting) / maxRecords
}

// restEnd returns 0 unless a record that has expired or is vacant should rest.
func (s *Store) restEnd(r record, now algorithms.Micros) algorithms.Micros {
	annex := r.annex()
	if len(annex) <= granule {
		return 0
	}
	end := algorithms.Micros(r.word(restEndWord))
	if r.kind() != 0 {
		end = r.expires() + restTime
	}
	if end <= now || !s.counters.holds(annex.word(0)) || !s.hasRoomToRest() {
		return 0
	}
	return end
}

// rest is for a vacant record.
func (s *segment) rest(r record, end algorithms.Micros) {
	r.setWord(restEndWord, uint64(end))
	s.resting++
	s.sweepBy(end)
}
