package clock

import "time"

// Trust follows two times that have come, whatever the clock now says. It is stored as JSON.
type Trust struct {
	// Sure is for deleting by. Likely is for telling that a clock has been set back.
	Sure, Likely Belief
}

// A wrong clock is usually put right within minutes, but what is deleted does not come back.
const sureAfter, likelyAfter = 7 * 24 * time.Hour, 30 * time.Minute

// TrustFrom returns one that believes a time.
func TrustFrom(t int64) Trust {
	return Trust{Belief{Time: t, Candidate: t}, Belief{Time: t, Candidate: t}}
}

// Advance takes the clock's reading after the server has run for a while.
func (t *Trust) Advance(now int64, ran time.Duration) {
	t.Sure.advance(now, ran, sureAfter)
	t.Likely.advance(now, ran, likelyAfter)
}

// Belief is a time in Unix microseconds that moves on as fast as the server runs. It takes in any further time,
// such as that of a stop, only once the clock has stood by it for a while of running.
type Belief struct {
	Time int64
	// Candidate is the time by a reading that has held for Held so far.
	Candidate int64
	Held      time.Duration
}

func (b *Belief) advance(now int64, ran, believedAfter time.Duration) {
	b.Time, b.Candidate = min(now, b.Time+ran.Microseconds()), min(now, b.Candidate+ran.Microseconds())
	b.Held += ran
	if b.Held >= believedAfter {
		b.Time, b.Candidate, b.Held = b.Candidate, now, 0
	}
}
