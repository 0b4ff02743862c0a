package clock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAStepForwardIsTrustedOnlyOnceItHasHeldForAWeek(t *testing.T) {
	const hour, step = time.Hour, 9000 * time.Hour
	trust, ran := TrustFrom(0), time.Duration(0)
	runFor := func(d, ahead time.Duration) (sureAhead time.Duration) {
		for end := ran + d; ran < end; {
			ran += hour
			trust.Advance((ran + ahead).Microseconds(), hour)
		}
		return time.Duration(trust.Sure.Time)*time.Microsecond - ran
	}
	assert.Zero(t, runFor(sureAfter-hour, 0))
	assert.Zero(t, runFor(sureAfter-hour, step))
	assert.Zero(t, runFor(3*sureAfter, 0), "the step was undone in time")
	assert.Equal(t, step, runFor(2*sureAfter, step))
	assert.Zero(t, runFor(hour, 0), "it is never ahead of the clock")
}
