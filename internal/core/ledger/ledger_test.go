package ledger

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/testing/property"
)

type micros = algorithms.Micros

var start = micros(time.Date(2027, time.January, 15, 8, 0, 0, 0, time.UTC).UnixMicro())

func calendar(t require.TestingT, cycle, zone string) algorithms.Calendar {
	c, err := algorithms.ParseCycle(cycle)
	require.NoError(t, err)
	c.Zone, err = time.LoadLocation(zone)
	require.NoError(t, err)
	return c
}

// shelf stores a ledger, and counts the bytes that go to it and from it.
type shelf struct {
	head          Head
	pages         map[int][]byte
	read, written int
}

func newShelf() *shelf { return &shelf{pages: map[int][]byte{}} }

func (s *shelf) Page(i int) []byte {
	s.read += len(s.pages[i])
	return s.pages[i]
}

func (s *shelf) SetPage(i int, page []byte) {
	s.written += len(page)
	s.pages[i] = bytes.Clone(page)
	if page == nil {
		delete(s.pages, i)
	}
}

func (s *shelf) load(t require.TestingT) *Ledger {
	l := new(Ledger)
	require.NoError(t, l.Load(s.head, s, algorithms.Calendar{Zone: time.UTC}))
	return l
}

func (s *shelf) save(t require.TestingT, l *Ledger) {
	head, err := l.Save()
	require.NoError(t, err)
	s.head, s.written = head, s.written+len(head.Value)
}

func (s *shelf) spend(t require.TestingT, q Quota, now micros, cost int64) (d algorithms.Decision) {
	l := s.load(t)
	l.Open(q, now)
	l.Decide(algorithms.Call{Cost: algorithms.Units(cost)}, &d)
	if d.Changed {
		s.save(t, l)
	}
	return d
}

func (s *shelf) rows(t require.TestingT, q Query) (rows []Row, err error) {
	err = s.load(t).Rows(&q, nil, func(r Row) { rows = append(rows, r) })
	return rows, err
}

func total(rows []Row) (sum int64) {
	for _, r := range rows {
		sum += r.Used
	}
	return sum
}

func TestACallsWorkAndADaysSizeDoNotGrowWithAge(t *testing.T) {
	const days = 400
	for _, c := range []algorithms.Calendar{calendar(t, "year", "UTC"), calendar(t, "month", "America/New_York"), calendar(t, "day", "Europe/Berlin")} {
		s, q := newShelf(), Quota{Calendar: c, Allowance: 1e12}
		var firstSize int
		for i := range micros(days) {
			s.read, s.written = 0, 0
			s.spend(t, q, start+i*algorithms.Day, 1e6)
			assert.Less(t, s.written, 2*pageSize, "a day's first charge")

			s.read, s.written = 0, 0
			s.spend(t, q, start+i*algorithms.Day+1, 1)
			if i == 0 {
				firstSize = s.written
			}
			assert.Zero(t, s.read)
			assert.InDelta(t, firstSize, s.written, 16, "which is for a day of 23 or 25 hours")
		}
		assert.Less(t, len(slices.Concat(slices.Collect(maps.Values(s.pages))...)), days*11/2)
		rows, err := s.rows(t, Query{Selection: InRange, Range: Unbounded, ByDay: true, Now: start + days*algorithms.Day})
		require.NoError(t, err)
		assert.Len(t, rows, days)
	}
}

func TestAnotherZonesMidnightBeginsADay(t *testing.T) {
	s := newShelf()
	utc, tokyo := Quota{Calendar: calendar(t, "day", "UTC"), Allowance: 100, Renewal: 100}, Quota{Calendar: calendar(t, "day", "Asia/Tokyo"), Allowance: 100, Renewal: 100}
	s.spend(t, utc, start, 100)
	denied := s.spend(t, tokyo, start+algorithms.Hour, 1)
	assert.Equal(t, 6*time.Hour.Milliseconds(), denied.WaitMs)
	assert.EqualValues(t, 99, s.spend(t, tokyo, start+7*algorithms.Hour, 1).Remaining)
}

type charge struct {
	at, calledAt micros
	amount       int64
}

// Whatever the zones and the cycles, each charge is billed once, nothing final changes, and no credit is made or lost.
func TestDaysAndPeriodsAddUp(t *testing.T) {
	calendars := []algorithms.Calendar{
		calendar(t, "month", "UTC"), calendar(t, "month:31", "America/Sao_Paulo"), calendar(t, "day", "Asia/Kathmandu"),
		calendar(t, "week:sun", "Pacific/Kiritimati"), calendar(t, "day", "Europe/Berlin"), calendar(t, "year:04-01", "Pacific/Pago_Pago"),
	}
	steps := []micros{0, algorithms.Minute, 3 * algorithms.Hour, 7 * algorithms.Hour, algorithms.Day, 9 * algorithms.Day}
	property.Check(t, func(t *rapid.T) {
		s, now, net := newShelf(), start, int64(0)
		q := Quota{Calendar: calendars[0], Allowance: 3000, Credits: []Credit{{ID: 1, Amount: 500, Until: forever - 1}, {ID: 2, Amount: 9000, Until: forever}}}
		final := map[bool][]Row{}
		var charges []charge
		for range 150 {
			now += rapid.SampledFrom(steps).Draw(t, "step")
			l, action, amount := s.load(t), rapid.IntRange(0, 9).Draw(t, "action"), rapid.Int64Range(1, 900).Draw(t, "amount")
			if action == 0 {
				q.Calendar = rapid.SampledFrom(calendars).Draw(t, "calendar")
			}
			l.Open(q, now)
			var d algorithms.Decision
			switch earlier := charges[max(0, len(charges)-3):]; {
			case action == 1:
				l.Forgive()
			case action == 2 && len(earlier) > 0:
				l.Raise(amount, earlier[0].calledAt, &d)
				charges, net = append(charges, charge{l.ChargedAt(), earlier[0].calledAt, amount}), net+amount
			case action == 3 && len(earlier) > 0:
				amount = min(amount, earlier[0].amount)
				l.Lower(amount, earlier[0].at, earlier[0].calledAt, &d)
				earlier[0].amount, net = earlier[0].amount-amount, net-amount
			default:
				l.Decide(algorithms.Call{Cost: algorithms.Units(amount)}, &d)
				if d.Granted > 0 {
					charges, net = append(charges, charge{l.ChargedAt(), now, amount}), net+amount
				}
			}
			s.save(t, l)
			expectSums(t, s.load(t))

			for _, byDay := range []bool{false, true} {
				rows, err := s.rows(t, Query{Selection: InRange, Range: Unbounded, ByDay: byDay, Now: now})
				if err != nil {
					require.ErrorAs(t, err, new(NotFinalError))
					continue
				}
				require.Equal(t, net, total(rows))
				for i := range rows {
					require.True(t, i == 0 || rows[i-1].End <= rows[i].Start, "%v", rows)
					if byDay {
						rows[i].Limit = 0 // which is its period's
					}
				}
				require.Equal(t, final[byDay], append([]Row(nil), rows[:len(final[byDay])]...))
				final[byDay] = append([]Row(nil), slices.DeleteFunc(rows, func(r Row) bool { return r.End+SettleTime > now })...)
			}
		}
	})
}

// expectSums holds what the head keeps to what the days say.
func expectSums(t *rapid.T, l *Ledger) {
	window, windowUse, period, periodBilled, drawn := l.window, l.windowUse, l.period.Span, l.periodBilled, l.Drawn(1)+l.Drawn(2)
	l.fileHead()
	_, u := l.history.sum(window)
	billed, _ := l.history.sum(period)
	_, all := l.history.sum(Unbounded)
	require.Equal(t, u, windowUse)
	require.Equal(t, billed, periodBilled)
	require.Equal(t, all.credited, drawn)
	for _, d := range l.history.days {
		require.GreaterOrEqual(t, min(d.credited, d.forgiven, d.fromAllowance()), int64(0))
	}
}

func TestPruningDropsWholePeriodsOutsideTheWindow(t *testing.T) {
	s, q := newShelf(), Quota{Calendar: calendar(t, "month", "UTC"), Allowance: 1e9}
	for i := range micros(300) {
		s.spend(t, q, start+i*algorithms.Day, 1e6)
	}
	now := start + 300*algorithms.Day
	l := s.load(t)
	assert.False(t, l.Prune(start+60*algorithms.Day, nil))
	s.save(t, l)
	rows, err := s.rows(t, Query{Selection: InRange, Range: Unbounded, Now: now})
	require.NoError(t, err)
	assert.Equal(t, time.March, time.UnixMicro(int64(rows[0].Start)).UTC().Month())
	assert.EqualValues(t, 31e6, rows[0].Used)
	assert.EqualValues(t, 1e9-10e6-1, s.spend(t, q, now, 1).Remaining)
	assert.True(t, s.load(t).Prune(now+algorithms.Day*31, nil))
}

func TestADamagedPageIsNotWrittenOver(t *testing.T) {
	s, q := newShelf(), Quota{Calendar: calendar(t, "day", "UTC"), Allowance: 9}
	s.spend(t, q, start, 1)
	s.spend(t, q, start+algorithms.Day, 1)
	s.pages[0] = []byte{0x80}
	l := s.load(t)
	l.Open(q, start+2*algorithms.Day)
	_, err := l.Save()
	assert.Error(t, err)
	assert.Equal(t, []byte{0x80}, s.pages[0])
}
