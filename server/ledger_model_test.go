package server

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

const day = 24 * time.Hour

// modelPolicies takes further fields, and the names of its limit and its plan.
const modelPolicies = `{%s limits: {%s: {rule: fixed 1000 month, durable: true, stored_as: m}}, plans: {%s: {%[2]s: fixed 5000 month}, daily: {%[2]s: fixed 100 day}}}`

// modelCharge is part of a call's cost. A reset forgives it, and a settle may take it back.
type modelCharge struct {
	day        time.Time
	amount     int64
	isForgiven bool
}

type modelCall struct {
	at          time.Time
	cost        int64
	charges     []*modelCharge
	isCancelled bool
}

type modelSubject struct {
	billed      map[time.Time]int64
	charges     []*modelCharge
	calls       map[string]*modelCall
	plan, trial string
	trialEnd    time.Time
	cycle       int
	// hasGrants says that the model no longer knows which calls pass. It still knows the bill.
	hasGrants bool
}

// quota returns the limit, and what is spent of it.
func (m *modelSubject) quota(now time.Time) (limit, spent int64) {
	start := time.Date(now.Year(), now.Month(), max(1, m.cycle), 0, 0, 0, 0, time.UTC)
	if start.After(now) {
		start = start.AddDate(0, -1, 0)
	}
	plan := m.plan
	if now.Before(m.trialEnd) {
		plan = m.trial
	}
	if plan == "daily" {
		start = now.Truncate(day)
	}
	for _, c := range m.charges {
		if !c.day.Before(start) && !c.isForgiven {
			spent += c.amount
		}
	}
	return map[string]int64{"": 1000, "pro": 5000, "daily": 100}[plan], spent
}

func (m *modelSubject) charge(call *modelCall, on time.Time, amount int64) {
	c := &modelCharge{day: on, amount: amount}
	call.charges, m.charges = append(call.charges, c), append(m.charges, c)
	m.billed[on] += amount
}

func (m *modelSubject) settle(call *modelCall, cost int64, now time.Time) {
	on := call.at.Truncate(day)
	if !now.Before(on.Add(day + 10*time.Minute)) {
		on = now.Truncate(day)
	}
	excess := -cost
	for _, c := range call.charges {
		excess += c.amount
	}
	if excess < 0 {
		m.charge(call, on, -excess)
	}
	for _, c := range slices.Backward(call.charges) {
		back := max(0, min(excess, c.amount))
		c.amount, excess, m.billed[on] = c.amount-back, excess-back, m.billed[on]-back
	}
	call.isCancelled = cost == 0
}

// ledgerWorld is a server, and the model that it is held to.
type ledgerWorld struct {
	t      *testing.T
	random *rand.Rand
	server *testServer
	client *resptest.Client

	now           time.Time
	policy, limit string
	isShadow      bool
	subjects      map[string]*modelSubject
	// closed has each row that has been exported as final.
	closed map[string]bool
	seen   map[string]int
}

func (w *ledgerWorld) pick(choices ...string) string { return choices[w.random.IntN(len(choices))] }

func (w *ledgerWorld) do(format string, args ...any) string {
	line := fmt.Sprintf(format, args...)
	reply := w.client.Call(strings.Fields(line)...)
	w.t.Logf("%s %s -> %s", w.now.Format(time.DateTime), line, reply)
	return reply.String()
}

func (w *ledgerWorld) writePolicies() {
	fields, plan := fmt.Sprintf("stored_as: b, shadow: %t,", w.isShadow), "pro"
	if w.policy != "b" {
		fields, plan = fields+" former_plans: {pro: business},", "business"
	} else {
		fields += " former_plans: {business: pro},"
	}
	require.NoError(w.t, os.WriteFile(w.server.config.PoliciesFile, fmt.Appendf(nil, w.policy+": "+modelPolicies, fields, w.limit, plan), 0o600))
}

func (w *ledgerWorld) spend(name string, m *modelSubject) {
	id, cost := fmt.Sprint("r", w.now.YearDay()/3, "-", w.random.IntN(6)), int64(w.random.IntN(300))
	first := m.calls[id]
	isRepeat := first != nil && !first.isCancelled
	if isRepeat {
		cost = first.cost
	}
	limit, spent := m.quota(w.now)
	reply := w.do("RL.CHECK %s %s %d ID %s KEEP 7d", name, w.policy, cost, id)
	isAllowed := strings.HasPrefix(reply, "1 ")
	if isRepeat || w.isShadow || !m.hasGrants {
		require.Equal(w.t, isRepeat || w.isShadow || cost == 0 || spent+cost <= limit, isAllowed, "%d of %d were spent", spent, limit)
	}
	w.seen[fmt.Sprint("allowed ", isAllowed, ", repeat ", isRepeat)]++
	if isAllowed && !isRepeat {
		m.calls[id] = &modelCall{at: w.now, cost: cost}
		m.charge(m.calls[id], w.now.Truncate(day), cost)
	}
}

func (w *ledgerWorld) settle(name string, m *modelSubject) {
	maps.DeleteFunc(m.calls, func(_ string, c *modelCall) bool { return w.now.Sub(c.at) >= 6*day })
	if len(m.calls) == 0 {
		return
	}
	id, cost := w.pick(slices.Sorted(maps.Keys(m.calls))...), max(0, int64(w.random.IntN(400))-100)
	require.Regexp(w.t, "^1 ", w.do("RL.CHECK %s %s %d SETTLE %s", name, w.policy, cost, id))
	if since := w.now.Sub(m.calls[id].at.Truncate(day)); since >= day {
		w.seen[fmt.Sprint("settled once final ", since >= day+10*time.Minute)]++
	}
	m.settle(m.calls[id], cost, w.now)
}

func (w *ledgerWorld) changeTerms(name string, m *modelSubject) {
	plan := w.pick("pro", "daily")
	switch w.random.IntN(7) {
	case 0:
		w.do("RL.ASSIGN %s %s PLAN %s", name, w.policy, plan)
		m.plan, m.trialEnd = plan, time.Time{}
	case 1:
		w.do("RL.ASSIGN %s %s PLAN %s FOR 2d", name, w.policy, plan)
		m.trial, m.trialEnd = plan, w.now.Add(2*day)
	case 2:
		m.cycle = min(28, []int{w.now.Day(), 1 + w.random.IntN(28)}[w.random.IntN(2)])
		w.do("RL.ASSIGN %s %s CYCLE %d", name, w.policy, m.cycle)
	case 3, 4:
		w.do("RL.UNASSIGN %s %s", name, w.policy)
		m.plan, m.trialEnd, m.cycle = "", time.Time{}, 0
	case 5:
		w.do("RL.RESET %s %s", name, w.policy)
		for _, c := range m.charges {
			c.isForgiven = true
		}
	case 6:
		if name == "granted" {
			w.do("RL.GRANT %s %s %s 500 %s", name, w.policy, w.limit, w.pick("", "FOR 40d"))
			m.hasGrants = true
		}
	}
}

// upset does what must change no bill, or else purges a subject.
func (w *ledgerWorld) upset(name string, m *modelSubject) {
	what := w.pick("flush", "future", "shadow", "rename", "restart", "behind", "ahead", "purge")
	w.seen[what]++
	switch what {
	case "flush":
		w.do("FLUSHALL")
	case "future":
		if slices.ContainsFunc(m.charges, func(c *modelCharge) bool { return c.amount > 0 }) {
			require.Contains(w.t, w.do("RL.CHECK %s %s AT %d", name, w.policy, w.now.Add(90*day).UnixMilli()), "without AT")
		}
	case "purge":
		w.do("RL.PURGE %s erased", w.policy)
		delete(w.subjects, "erased")
		maps.DeleteFunc(w.closed, func(row string, _ bool) bool { return strings.HasPrefix(row, "erased ") })
	case "shadow", "rename":
		w.policy, w.limit, w.isShadow = w.pick("b", "billing"), w.pick("m", "monthly"), what == "shadow" && !w.isShadow
		w.writePolicies()
		require.NoError(w.t, w.server.Reload())
	default:
		w.restart(what)
	}
}

func (w *ledgerWorld) restart(fault string) {
	require.NoError(w.t, w.client.Close())
	require.NoError(w.t, w.server.engine.Prune(w.t.Context()))
	w.server.shutDown()
	switch fault {
	case "behind":
		require.ErrorContains(w.t, w.server.refusalAt(w.now.Add(-year)), "the clock says")
	case "ahead":
		ahead := w.server.startAt(w.now.Add(2 * year))
		require.NoError(w.t, ahead.engine.Prune(w.t.Context()))
		require.NoError(w.t, ahead.storage.Load().Save(w.t.Context()))
		ahead.shutDown()
		for _, m := range w.subjects {
			clear(m.calls) // ids expire by the clock, as keys do
		}
	}
	w.server = w.server.startAt(w.now)
	w.client = w.server.dial()
}

// wait often ends near a midnight.
func (w *ledgerWorld) wait() {
	midnight := w.now.Truncate(day).Add(day)
	next := []time.Time{
		w.now.Add(4 * time.Minute), w.now.Add(6 * time.Minute), w.now.Add(7 * time.Hour), w.now.Add(3 * day), midnight.Add(-time.Second), midnight,
	}[w.random.IntN(6)]
	w.server.clock.Advance(next.Sub(w.now))
	w.now = next
}

func (w *ledgerWorld) audit() {
	var want, got []string
	for name, m := range w.subjects {
		for on, amount := range m.billed {
			if amount != 0 {
				want = append(want, fmt.Sprint(name, " ", on.Format(time.DateOnly), " ", amount))
			}
		}
	}
	query := fmt.Sprint(w.policy, " ", w.limit, " FROM 2027-01-01")
	days, _ := usageOf(w.t, w.client, query+" BY day")
	for _, row := range days {
		fields := strings.Fields(row)
		got = append(got, fields[0]+" "+fields[1]+" "+fields[3])
	}
	require.Equal(w.t, slices.Sorted(slices.Values(want)), got)

	periods, refusal := usageOf(w.t, w.client, query)
	if refusal != "" {
		require.Less(w.t, w.now.Sub(w.now.Truncate(day)), 10*time.Minute, refusal)
		w.seen["not final"]++
		return
	}
	for row := range w.closed {
		require.Contains(w.t, periods, row, "a closed period has changed")
	}
	w.auditPeriods(periods)
}

// auditPeriods requires each day to be in one period, and each period to be the sum of its days.
func (w *ledgerWorld) auditPeriods(periods []string) {
	unbilled, lastEnd := map[string]int64{}, map[string]string{}
	for name, m := range w.subjects {
		for _, amount := range m.billed {
			unbilled[name] += amount
		}
	}
	for _, row := range periods {
		fields := strings.Fields(row)
		name, start, end := fields[0], fields[1], fields[2]
		require.LessOrEqual(w.t, lastEnd[name], start, row)
		var sum int64
		for on, amount := range w.subjects[name].billed {
			if date := on.Format(time.DateOnly); start <= date && date < end {
				sum += amount
			}
		}
		require.Equal(w.t, strconv.FormatInt(sum, 10), fields[3], row)
		unbilled[name], lastEnd[name] = unbilled[name]-sum, end
		if end <= w.now.Format(time.DateOnly) {
			w.closed[row] = true
		}
	}
	for name, amount := range unbilled {
		require.Zero(w.t, amount, name)
	}
}

// The model's days change only as the ledger's rules say, so none that is final ever does.
func TestTheExportIsWhatWasAdmittedLessWhatWasSettledBack(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &ledgerWorld{
				t: t, random: rand.New(rand.NewPCG(seed, 0)), now: testEpoch, policy: "b", limit: "m",
				subjects: map[string]*modelSubject{}, closed: map[string]bool{}, seen: seen,
			}
			w.server = startWith(t, func(c *Config) { c.Dir, c.PoliciesFile = t.TempDir(), writeFile(t, "{}") })
			w.client = w.server.dial()
			w.writePolicies()
			w.restart("")
			for range 1500 {
				name := w.pick("ann", "bob", "granted", "erased")
				if w.subjects[name] == nil {
					w.subjects[name] = &modelSubject{billed: map[time.Time]int64{}, calls: map[string]*modelCall{}}
				}
				switch m, n := w.subjects[name], w.random.IntN(100); {
				case n < 40:
					w.spend(name, m)
				case n < 65:
					w.settle(name, m)
				case n < 80:
					w.changeTerms(name, m)
				case n < 83:
					w.upset(name, m)
				default:
					w.wait()
					w.audit()
				}
			}
		})
	}
	require.Len(t, seen, 14, "%v", seen)
}
