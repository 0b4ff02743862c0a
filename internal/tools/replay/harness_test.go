package replay

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

const startMs = 1_800_000_000_000

// event is a line of a log, so many ms after its start.
type event struct {
	ms      int64
	subject string
	cost    float64
}

// randomEvents are in order. Some subjects are far busier than others, and some events
// share a moment.
func randomEvents(seed uint64, count, subjects int, costs ...float64) []event {
	random := rand.New(rand.NewPCG(seed, 0))
	events, ms := make([]event, count), int64(0)
	for i := range events {
		ms += random.Int64N(4) * random.Int64N(40)
		events[i] = event{ms, fmt.Sprint("s", random.IntN(1+random.IntN(subjects))), costs[random.IntN(len(costs))]}
	}
	return events
}

func logOf(events []event) *strings.Reader {
	var log strings.Builder
	log.WriteString("time,user,units\n")
	for _, e := range events {
		fmt.Fprintf(&log, "%d,%s,%g\n", startMs+e.ms, e.subject, e.cost)
	}
	return strings.NewReader(log.String())
}

var withCosts = Options{Log: requestlog.Options{Cost: "units"}, Top: 10}

func policyOf(t *testing.T, fields string) *policy.Policy {
	set, err := policy.Parse("test", []byte("p: {"+fields+"}"))
	require.NoError(t, err)
	return set.All()[0]
}

// replayLimit runs events through a policy of one limit.
func replayLimit(t *testing.T, limit string, events []event, compares bool) Limit {
	options := withCosts
	options.Compare = compares
	report, err := Run(logOf(events), policyOf(t, "limits: {only: "+limit+"}"), options)
	require.NoError(t, err)
	return report.Limits[0]
}
