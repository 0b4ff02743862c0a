//go:build !race

package command

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/storage/changelog"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestADecisionOnALiveKeyAllocatesNothing(t *testing.T) {
	for _, line := range []string{
		"RL.TOKEN k 1e9 1.67 0.5",
		"RL.TOKEN k 1 1/h",
		"RL.LEAKY k 1000000 100/m MAXWAIT 1d",
		"RL.SWC k 1000000 1h PEEK",
		"RL.SWC k 1000000 1h 5 UPTO",
		"RL.LOG k 1000000 20ms",
		"RL.LOG k 20 1h",
		"RL.FIXED k 1000000 1m FROMFIRST",
		"RL.FIXED k 1000000 month@America/Argentina/Buenos_Aires",
		"RL.ALL a TOKEN 1000000 10/s AND b SWC 1000000 1h",
		"RL.ALL a SWC 1e6 1h AND b SWC 1e6 1h AND c SWC 1e6 1h AND d SWC 1e6 1h AND e SWC 1e6 1h AND f SWC 1e6 1h AND g SWC 1e6 1h",
		"RL.ACQUIRE k 10 1m a-holder-whose-name-is-longer-than-32-bytes",
		"CL.THROTTLE k 1000000 30 60",
		"RL.CHECK partner:1 api",
		"RL.CHECK k login",
		"RL.CHECK assigned api",
	} {
		service, conn := newTestService(t), new(recorder)
		s, frames := service.Open(conn), encode(slices.Repeat([]string{line}, groupSize)...)
		if strings.Contains(line, "assigned") {
			service.Engine.AwaitSafe = func(context.Context, []changelog.Commit) {}
			_, _, _ = s.Handle([]byte(resptest.Encode("RL.ASSIGN", "assigned", "api", "LIMIT", "hourly", "fixed 1e6 day@Asia/Tokyo")), true)
			require.Equal(t, "+OK\r\n", conn.take())
		}
		service.Engine.ConcealAll(t.Context())
		decideMany := func() {
			for range 100 {
				service.now, conn.sent = service.now+1000, conn.sent[:0]
				_, _, _ = s.Handle(frames, false)
			}
		}
		assert.Zero(t, testing.AllocsPerRun(10, decideMany), line)
		assert.EqualValues(t, '*', conn.sent[0], "%s: %s", line, conn.sent)
	}
}
