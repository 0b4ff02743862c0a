package replay

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

func TestEveryPartOfAPolicyApplies(t *testing.T) {
	p := policyOf(t, `limits: {short: log 2 10s, long: log 3 1h}, overrides: {"vip*": {short: log 3 10s}}, anonymous: {long: log 1 1h},
		exempt: [monitor], costs: {"POST /search": 3, /health: 0}, ban: 1m, shadow: true`)
	log := `time,user,ip,request
		0,ann,,GET /
		1,ann,,GET /
		2,ann,,GET /
		30,ann,,GET /health
		62,ann,,GET /
		63,ann,,GET /
		0,vip1,,POST /search?q=a
		0,bob,,POST /search
		0,monitor,,POST /search
		0,,2001:db8::1,GET /
		1,,2001:db8::2,GET /
		2,2001:db8::/64,,GET /`
	r, err := Run(strings.NewReader(log), p, Options{Log: requestlog.Options{Subject: "user", TimeFormat: "s"}, Top: 2})
	require.NoError(t, err)

	assert.Equal(t, Tally{Requests: 12, Denied: 5, Subjects: 6, SubjectsAffected: 3}, r.Tally)
	assert.Equal(t, []int64{1, 4, 1}, []int64{r.Exempt, r.Bans, r.DeniedByBan})
	assert.Equal(t, []Limit{
		{Name: "short", Rule: "log 2 10s", Size: 2, Tally: Tally{10, 2, 4, 2}, SmallestSize: Sizes{3, 3, 3}},
		{Name: "short", Scope: "for vip*", Rule: "log 3 10s", Size: 3, Tally: Tally{1, 0, 1, 0}, SmallestSize: Sizes{3, 3, 3}},
		{Name: "long", Rule: "log 3 1h", Size: 3, Tally: Tally{9, 1, 4, 1}, SmallestSize: Sizes{5, 5, 5}},
		{Name: "long", Scope: "anonymous", Rule: "log 1 1h", Size: 1, Tally: Tally{2, 1, 1, 1}, SmallestSize: Sizes{2, 2, 2}},
	}, r.Limits)
	assert.Equal(t, []Subject{{"ann", false, 6, 3, 1}, {"2001:db8::/64", true, 2, 1, 0}}, r.MostDenied)
	assert.Contains(t, r.Notes[0], "shadow")
}

func TestSmallestSizesAreEnoughAndOneLessIsNot(t *testing.T) {
	whole, fractions := []float64{0, 1, 1, 1, 7}, []float64{0.3, 1, 2.5}
	for limit, costs := range map[string][]float64{
		"token %d 1/7s": whole, "token %d 0.3": fractions, "swc %d 40s": whole, "log %d 40s": whole,
		"fixed %d 40s": whole, "fixed %d 40s FROMFIRST": whole, "fixed %d day@Asia/Tokyo": whole,
	} {
		t.Run(limit, func(t *testing.T) {
			events := randomEvents(1, 8000, 1500, costs...)
			at := func(size int64) Limit { return replayLimit(t, fmt.Sprintf(limit, size), events, false) }
			first := at(3)
			require.Greater(t, first.Subjects, int64(1000), "too few to tell 99.9% from all")
			for perMille, size := range map[int64]int64{990: first.SmallestSize.P99, 999: first.SmallestSize.P999, 1000: first.SmallestSize.All} {
				isEnough := func(l Limit) bool { return 1000*(l.Subjects-l.SubjectsAffected) >= perMille*l.Subjects }
				assert.True(t, isEnough(at(size)), "%d for %d in 1000", size, perMille)
				assert.False(t, isEnough(at(size-1)), "%d for %d in 1000", size-1, perMille)
			}
		})
	}
}

func TestLinesOutOfOrder(t *testing.T) {
	const window = 50
	p, events := policyOf(t, "limits: {only: log 3 2s}"), randomEvents(2, 3000, 5, 1)
	run := func(events []event) (*Report, error) { return runWithWindow(logOf(events), p, withCosts, window) }
	want, err := run(events)
	require.NoError(t, err)
	require.Positive(t, want.Denied)

	t.Run("within the window make no difference", func(t *testing.T) {
		mixed, random := slices.Clone(events), rand.New(rand.NewPCG(3, 0))
		for part := range slices.Chunk(mixed[window/2:], window) {
			random.Shuffle(len(part), func(i, j int) { part[i], part[j] = part[j], part[i] })
		}
		got, err := run(mixed)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	})
	t.Run("beyond it are left out and counted", func(t *testing.T) {
		got, err := run(append(slices.Clone(events), event{0, "late", 1}))
		require.NoError(t, err)
		assert.Equal(t, want.Tally, got.Tally)
		assert.EqualValues(t, 1, got.Late.Count)
		assert.EqualValues(t, 3002, got.Late.First[0].Line)
	})
	t.Run("one time far ahead spoils no other", func(t *testing.T) {
		got, err := run(slices.Insert(slices.Clone(events), 10, event{1e12, "early", 1}))
		require.NoError(t, err)
		assert.Equal(t, want.Denied, got.Denied)
		assert.Zero(t, got.Late)
	})
	t.Run("newest first is sorted if it fits, or else refused", func(t *testing.T) {
		reversed := slices.Clone(events)
		slices.Reverse(reversed)
		got, err := Run(logOf(reversed), p, withCosts)
		require.NoError(t, err)
		got.First = want.First
		assert.Equal(t, want, got)
		_, err = run(reversed)
		assert.ErrorContains(t, err, "newest first")
	})
}

func TestMemoryFollowsSubjectsAndNotLines(t *testing.T) {
	p, options := policyOf(t, "limits: {only: log 5 1s}"), withCosts
	options.Compare, options.MaxMemory = true, 200<<10
	report, err := Run(logOf(randomEvents(4, minSweepInterval+1000, 20, 1)), p, options)
	require.NoError(t, err)
	assert.EqualValues(t, 20, report.Subjects)

	_, err = Run(logOf(randomEvents(4, 2000, 2000, 1)), p, options)
	assert.ErrorContains(t, err, "raise --maxmemory")
	// To size a sliding log, all that its window holds has to be kept.
	_, err = Run(logOf(randomEvents(4, minSweepInterval, 20, 1)), policyOf(t, "limits: {only: log 5 1d}"), options)
	assert.ErrorContains(t, err, "raise --maxmemory")
}

func TestAFractionIsRefusedWhereAWindowWouldTakeIt(t *testing.T) {
	events, options := []event{{0, "a", 0.5}}, withCosts
	_, err := Run(logOf(events), policyOf(t, "limits: {only: swc 5 1s}"), options)
	assert.ErrorContains(t, err, "line 2: invalid cost '0.5'")
	options.Compare = true
	_, err = Run(logOf(events), policyOf(t, "limits: {only: token 5 1}"), options)
	assert.ErrorContains(t, err, "--compare needs whole costs")
}

func TestTimelineWidensWithoutMovingARequest(t *testing.T) {
	var line timeline
	var times []algorithms.Micros
	for now := startMs*algorithms.Millisecond + 777; len(times) < 400; now += algorithms.Micros(len(times)*len(times)) * algorithms.Second {
		times = append(times, now)
		line.add(now, Point{Denied: 1})

		want := make([]Point, len(line.points))
		for _, earlier := range times {
			want[(earlier-line.start())/line.step].Denied++
		}
		require.Equal(t, want, line.points)
		require.LessOrEqual(t, len(line.points), maxPoints)
	}
	assert.Greater(t, line.step, algorithms.Day)
}
