//go:build !race

package server

import (
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rlserver/rlserver/internal/clock"
	"github.com/rlserver/rlserver/internal/resptest"
)

// settableClock, unlike clock.Fake, moves without allocating.
type settableClock struct {
	clock.Clock
	micros int64
}

func (c *settableClock) Now() int64 { return c.micros }

func TestADecisionOnALiveKeyAllocatesNothing(t *testing.T) {
	for _, line := range []string{
		"RL.TOKEN k 1e9 1.67 0.5",
		"RL.TOKEN k 1 1/h",
		"RL.LEAKY k 1000000 100/m MAXWAIT 1d",
		"RL.SWC k 1000000 1h PEEK",
		"RL.SWC k 1000000 1h 5 UPTO",
		"RL.LOG k 1000000 20ms",
		"RL.FIXED k 1000000 1m FROMFIRST",
		"RL.FIXED k 1000000 month@America/Argentina/Buenos_Aires",
		"RL.ALL a TOKEN 1000000 10/s AND b SWC 1000000 1h",
		"RL.ACQUIRE k 10 1m a-holder-whose-name-is-longer-than-32-bytes",
		"CL.THROTTLE k 1000000 30 60",
		"RL.CHECK partner:1 api",
		"RL.CHECK k login",
	} {
		s := New(Config{PoliciesFile: examplePolicies, Logger: slog.New(slog.DiscardHandler)})
		assert.NoError(t, s.Reload())
		now := &settableClock{micros: testEpoch.UnixMicro()}
		s.clock = now
		pipe, _ := net.Pipe()
		c := newConn(s, pipe, 1)
		frames := []byte(strings.Repeat(resptest.Encode(strings.Fields(line)...), groupSize))
		decideMany := func() {
			for range 100 {
				now.micros += 1000
				c.now = s.now()
				c.in = input{buf: frames, end: len(frames)}
				c.out.Reset(batchSize)
				_, _ = c.frameGroup()
				c.prefetchGroup()
				c.runGroup(t.Context())
			}
		}
		assert.Zero(t, testing.AllocsPerRun(10, decideMany), line)
		assert.EqualValues(t, '*', c.out.Bytes()[0], "%s: %s", line, c.out.Bytes())
	}
}
