package cluster

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestClocksThatDifferAreWarnedOfAndASlowRoundTripIsNot(t *testing.T) {
	for _, c := range []struct{ roundTrip, leaderAhead, want time.Duration }{
		{0, time.Minute, -time.Minute}, {0, -time.Minute, time.Minute}, {time.Minute, -30 * time.Second, 0},
	} {
		isWarned := false
		n := New(Options{Warn: func(string, ...slog.Attr) { isWarned = true }})
		now := time.Now()
		n.noteSkew(now.Add(-c.roundTrip), now.Add(c.leaderAhead))
		assert.InDelta(t, c.want.Seconds(), time.Duration(n.skew.Load()).Seconds(), 10)
		assert.Equal(t, c.want != 0, isWarned)
	}
}
