package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhoseClockIsTakenToBeWrong(t *testing.T) {
	const near, far = maxClockGap, time.Hour
	for name, c := range map[string]struct {
		gaps                   []time.Duration
		wasAgreed, isSoleVoter bool
		want                   error
	}{
		"one other is wrong":                {gaps: []time.Duration{near, far}},
		"most others disagree":              {gaps: []time.Duration{-far, -far}, wasAgreed: true, want: clockError{-far}},
		"a newcomer gives way in a tie":     {gaps: []time.Duration{far}, want: clockError{far}},
		"a member does not":                 {gaps: []time.Duration{far}, wasAgreed: true},
		"nobody answers a newcomer":         {want: errClockUnchecked},
		"nobody answers a member":           {wasAgreed: true},
		"there is nobody whose vote counts": {isSoleVoter: true},
	} {
		assert.Equal(t, c.want, judgeClock(c.gaps, c.wasAgreed, c.isSoleVoter), name)
	}
}
