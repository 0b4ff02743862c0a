package line

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/algorithms"
)

const second = algorithms.Second

// world is a line before a sliding log of tokens, a cap on calls in flight, and a log for each API key.
type world struct {
	t      *testing.T
	random *rand.Rand
	line   Line
	now    algorithms.Micros
	due    algorithms.Micros

	tokens, places, perKey int64
	spends                 []*job
	jobs                   []*job
	// served is each share's tokens.
	served map[string]int64
	// turn is the job that was last told to wait for the shared limits.
	turn      *job
	turnStamp float64
}

type job struct {
	Call
	world      *world
	size       int64
	key        string
	at, doneAt algorithms.Micros
	charges    int
	isGone     bool
}

func newWorld(t *testing.T, seed uint64) *world {
	return &world{t: t, random: rand.New(rand.NewPCG(seed, 1)), now: second, due: Never, tokens: 1000, places: 5, perKey: 1000, served: map[string]int64{}}
}

// fitsAt returns when there is room for a size, among the spends that match.
func (w *world) fitsAt(size, limit int64, matches func(*job) bool) algorithms.Micros {
	for _, j := range slices.Backward(w.spends) {
		if j.at+second <= w.now {
			break
		}
		if matches(j) {
			size += j.size * int64(j.charges)
		}
		if size > limit {
			return j.at + second
		}
	}
	return w.now
}

func (w *world) inFlight() (n int64) {
	for _, j := range w.spends {
		if j.doneAt > w.now && j.charges > 0 {
			n++
		}
	}
	return n
}

func (j *job) verdict() Verdict {
	w := j.world
	own, shared := w.fitsAt(j.size, w.perKey, func(other *job) bool { return other.key == j.key }), w.fitsAt(j.size, w.tokens, func(*job) bool { return true })
	switch {
	case j.size > w.tokens:
		return Verdict{}
	case j.key != "" && own > w.now:
		return Verdict{RetryAt: own, OwnLimit: j.key}
	case w.inFlight() >= w.places:
		return Verdict{RetryAt: w.now + algorithms.Hour}
	case shared > w.now:
		return Verdict{RetryAt: shared}
	}
	return Verdict{HasPassed: true}
}

func (j *job) isWaiting() bool { return j.State == Waiting && !j.isGone }

func (j *job) Try() Verdict {
	w, v := j.world, j.verdict()
	require.True(w.t, j.isWaiting())
	require.Greater(w.t, j.deadline, w.now)
	if !v.HasPassed {
		if v.OwnLimit == "" && v.RetryAt != 0 {
			w.turn, w.turnStamp = j, j.lane.share.finish
		} else if w.turn == j {
			w.turn = nil
		}
		return v
	}
	for _, other := range w.jobs {
		if !other.isWaiting() || other == j || other.lane.hold != nil {
			continue
		}
		require.LessOrEqual(w.t, j.Priority, other.Priority, "a lower number goes first")
		require.False(w.t, other.Priority == j.Priority && other.Share == j.Share && other.arrival < j.arrival, "a share is in order")
		require.False(w.t, other == w.turn && other.Priority == j.Priority && other.Share != j.Share && other.lane.share.finish == w.turnStamp,
			"the call whose turn it is has been overtaken")
	}
	j.at, j.doneAt, j.charges = w.now, w.now+algorithms.Micros(w.random.IntN(40_000)), j.charges+1
	w.spends, w.served[j.Share] = append(w.spends, j), w.served[j.Share]+j.size
	return v
}

func (j *job) Notice(s State) {
	switch s {
	case Uncollected:
		j.charges--
	case Expired:
		require.Equal(j.world.t, j.deadline, j.world.now)
	}
}

func (w *world) join(priority int, share string, weight int, size int64, key string, within algorithms.Micros) *job {
	j := &job{world: w, size: size, key: key}
	j.Call = Call{Name: fmt.Sprint(w.line.arrivals, " ", w.now), Priority: priority, Share: share, Cost: float64(size) / 1000 / float64(weight), Request: j}
	if key != "" {
		j.OwnLimits = []string{key}
	}
	require.True(w.t, w.line.Join(&j.Call, w.now, w.now+within))
	w.jobs = append(w.jobs, j)
	w.run()
	return j
}

func (w *world) run() {
	for w.due = w.now; w.due == w.now; {
		w.due = w.line.Run(w.now)
	}
	if first := w.line.first(); first != nil {
		j, _ := first.Request.(*job)
		require.False(w.t, j.verdict().HasPassed, "there is room for the first call")
	}
	w.jobs = slices.DeleteFunc(w.jobs, func(j *job) bool { return j.isGone || j.State > Admitted })
}

// pass moves the time on. Jobs settle when they are done, and all but a few collect their turns.
func (w *world) pass(d algorithms.Micros, forgetful int) {
	for end := w.now + d; w.now < end; w.run() {
		next := min(end, w.due)
		for _, j := range w.spends {
			if j.doneAt > w.now {
				next = min(next, j.doneAt)
			}
		}
		for _, j := range w.jobs {
			if j.State == Admitted && int(j.arrival%100) >= forgetful {
				w.remove(j)
			}
		}
		w.now = next
		w.spends = slices.DeleteFunc(w.spends, func(j *job) bool { return j.at+second <= w.now })
	}
}

func (w *world) remove(j *job) {
	w.line.Remove(&j.Call)
	j.isGone = true
}

func (w *world) waiting(share string) (n int) {
	for _, j := range w.jobs {
		if j.isWaiting() && j.Share == share {
			n++
		}
	}
	return n
}

func TestAnyEventsKeepThePromises(t *testing.T) {
	for seed := range uint64(40) {
		w := newWorld(t, seed)
		w.perKey = 400
		var all []*job
		for r := w.random; len(all) < 300; w.pass(algorithms.Micros(r.IntN(60_000)), 5) {
			key := []string{"", "k1", "k2", "k3"}[r.IntN(4)]
			switch event := r.IntN(100); {
			case event < 80:
				all = append(all, w.join(4+r.IntN(3), fmt.Sprint(r.IntN(4)), 1+r.IntN(3), 1+r.Int64N(1+r.Int64N(400)), key, algorithms.Micros(1+r.IntN(20))*second))
			case event < 90 && len(w.jobs) > 0: // a caller leaves
				if j := w.jobs[r.IntN(len(w.jobs))]; j.isWaiting() {
					w.remove(j)
				}
			case event < 94 && len(w.spends) > 0: // a settle
				j := w.spends[r.IntN(len(w.spends))]
				j.size /= 2
				w.line.NoteRoom(j.key)
			case event < 99: // another plan
				w.tokens = 300 + r.Int64N(2000)
				w.line.NoteRoomInAll()
			default: // a failover, after which each call asks again
				waiting := slices.DeleteFunc(w.jobs, func(j *job) bool { return !j.isWaiting() })
				w.line, w.jobs = Line{}, nil
				for _, j := range waiting {
					j.isGone = true
					all = append(all, w.join(j.Priority, j.Share, 1, j.size, j.key, j.deadline-w.now))
				}
			}
			w.run()
		}
		w.pass(30*second, 5)
		assert.Equal(t, Never, w.due, "nobody is left hanging")
		assert.Empty(t, w.line.calls)
		assert.Empty(t, w.line.holds.byLimit)
		for _, j := range all {
			assert.Equal(t, j.State == Admitted, j.charges == 1, "seed %d", seed)
		}
	}
}

func TestSharesGetPartsByWeightWhateverTheirBacklogsAndSizes(t *testing.T) {
	w := newWorld(t, 1)
	for step := range 3100 {
		if step == 100 { // whoever came first met no line
			clear(w.served)
		}
		for _, s := range []struct {
			name            string
			weight, backlog int
			size            int64
		}{{"few", 1, 6, 90}, {"many", 1, 60, 20}, {"heavy", 3, 9, 50}} {
			for w.waiting(s.name) < s.backlog {
				w.join(5, s.name, s.weight, 1+w.random.Int64N(s.size), "", algorithms.Hour)
			}
		}
		w.pass(10*algorithms.Millisecond, 0)
	}
	assert.InEpsilon(t, w.served["few"], w.served["many"], 0.05)
	assert.InEpsilon(t, 3*w.served["few"], w.served["heavy"], 0.05)
	assert.Greater(t, w.served["few"]+w.served["many"]+w.served["heavy"], int64(29_000))
}

func TestAShareSavesUpNothing(t *testing.T) {
	w := newWorld(t, 1)
	w.join(5, "idle", 1, 100, "", algorithms.Hour)
	for range 200 {
		w.join(5, "busy", 1, 100, "", algorithms.Hour)
	}
	w.pass(10*second, 0)
	clear(w.served)
	for range 50 {
		w.join(5, "idle", 1, 100, "", algorithms.Hour)
	}
	w.pass(4*second, 0)
	assert.InDelta(t, w.served["busy"], w.served["idle"], 200)
}

func TestALargeCallNeverStarves(t *testing.T) {
	for _, key := range []string{"", "k"} {
		w := newWorld(t, 1)
		w.perKey = 500
		var large *job
		for i := range 600 {
			w.join(5, fmt.Sprint("a new share ", i), 1, 100, key, algorithms.Hour)
			if i == 10 {
				large = w.join(5, "large", 1, 500, key, algorithms.Hour)
			}
			w.pass(90*algorithms.Millisecond, 0)
		}
		assert.Equal(t, 1, large.charges, key)
	}
}

func TestACallThatItsOwnLimitHoldsBackHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, 1)
	w.perKey = 100
	w.join(5, "", 1, 100, "spent", second)
	held, other := w.join(5, "", 1, 100, "spent", 5*second), w.join(5, "", 1, 100, "fresh", second)
	assert.Equal(t, []State{Waiting, Admitted}, []State{held.State, other.State})
	assert.Zero(t, w.line.Blocks(5, []string{"fresh"}, w.now))
	assert.Equal(t, w.now+second, w.line.Blocks(5, []string{"spent"}, w.now))
	w.pass(second, 0)
	assert.Equal(t, Admitted, held.State)
}

type never struct{}

func (never) Try() Verdict { return Verdict{RetryAt: Never} }
func (never) Notice(State) {}

func TestALineIsBounded(t *testing.T) {
	var l Line
	for i := range MaxCalls {
		require.True(t, l.Join(&Call{Name: strconv.Itoa(i), Request: never{}}, 1, 2))
	}
	assert.False(t, l.Join(&Call{Name: "more", Request: never{}}, 1, 2))
	assert.EqualValues(t, 2, l.Run(2), "it does only so much at a time")
	assert.Equal(t, MaxCalls-maxSteps, l.Len())
}
