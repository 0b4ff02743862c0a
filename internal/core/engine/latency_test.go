package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/limiter"
)

func TestAWaitInLineIsNoPartOfACallsLatency(t *testing.T) {
	const asking, waiting = algorithms.Millisecond, algorithms.Minute
	now := algorithms.Hour
	e := New(Options{Now: func() algorithms.Micros { return now }})
	c, req := NewCaller("test", access.Anyone), Request{IsCheck: true}
	c.Arrived, req.Line = now, &limiter.LineOptions{Queue: algorithms.Hour}
	var channel []byte
	ask := func(ticket []byte, _ algorithms.Micros) (isWaiting bool, _ error) {
		now += asking
		isWaiting, channel = channel == nil, append([]byte(limiter.TicketPrefix), ticket...)
		return isWaiting, nil
	}
	wait := func(func()) (stop func()) {
		now += waiting
		e.WakeTicket(channel, []byte("turn"))
		return func() {}
	}
	require.NoError(t, e.Block(&c, &req, Blocked{Ask: ask, Watch: wait}))
	assert.Equal(t, 2*asking, now-c.Arrived)
}
