package clock

import "time"

// trustAfter is how long a server must have run by a reading of the clock, for that to be believed.
const trustAfter = 7 * 24 * time.Hour

// Trust follows a time that has surely come, in Unix microseconds. That moves on as fast as the server runs.
// It takes in any further time, such as that of a stop, only once the clock has stood by it for a week of running.
type Trust struct {
	Sure int64
	// Candidate is the time by a reading that has held for Held so far.
	Candidate int64
	Held      time.Duration
}

// TrustFrom returns one that believes a time.
func TrustFrom(t int64) Trust { return Trust{Sure: t, Candidate: t} }

// Advance takes the clock's reading after the server has run for a while.
func (t *Trust) Advance(now int64, ran time.Duration) {
	t.Sure, t.Candidate = min(now, t.Sure+ran.Microseconds()), min(now, t.Candidate+ran.Microseconds())
	t.Held += ran
	if t.Held >= trustAfter {
		t.Sure, t.Candidate, t.Held = t.Candidate, now, 0
	}
}
