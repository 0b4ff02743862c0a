package algorithms

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// key is a state that follows its calls.
type key struct {
	state State
	rule  Rule
}

func (k *key) decide(call Call) (d Decision) {
	Decide(&k.state, &k.rule, &call, &d)
	return d
}

func ExampleDecide() {
	rate, _ := ParseRate([]byte("1/3s"))
	rule := Rule{Algorithm: Token, Limit: Units(2), Rate: rate}

	var state State
	for range 3 {
		var d Decision
		Decide(&state, &rule, &Call{Now: 10 * Second, Cost: Units(1)}, &d)
		fmt.Println(d.Granted, d.Remaining, d.WaitMs)
	}
	// Output:
	// 1 1 0
	// 1 0 0
	// 0 0 3000
}

func TestAFullLogMergesIntoItsNewestEntry(t *testing.T) {
	k := key{rule: Rule{Algorithm: Log, Limit: Units(maxUnits), Window: Hour}}
	for i := range Micros(maxLogEntries + 10) {
		k.decide(Call{Now: i, Cost: Units(1)})
	}
	assert.Contains(t, k.state.Describe(Log), Field{Name: "entries", Whole: maxLogEntries})
	assert.Contains(t, k.state.Describe(Log), Field{Name: "count", Whole: maxLogEntries + 10})

	// The merged eleven all count until the last of them leaves.
	assert.EqualValues(t, maxUnits-11, k.decide(Call{Now: Hour + maxLogEntries + 8}).Remaining)
	assert.EqualValues(t, maxUnits, k.decide(Call{Now: Hour + maxLogEntries + 9}).Remaining)
}

func TestLogsAndLeasesShrinkAfterACrowd(t *testing.T) {
	for _, algorithm := range []Algorithm{Log, Lease} {
		k := key{rule: Rule{Algorithm: algorithm, Limit: Units(1e6), Window: Second}}
		for i := range 50_000 {
			k.decide(Call{Now: Micros(i), Cost: Units(1), Holder: fmt.Append(nil, i)})
		}
		crowded := k.state.Object.Size()
		for range 5000 {
			k.decide(Call{Now: Hour, Cost: Units(1), Holder: []byte("last")})
		}
		assert.Less(t, k.state.Object.Size(), crowded/50, algorithm)
	}
}

func TestAWaitTooLongToCountSaturates(t *testing.T) {
	fast, _ := ParseRate([]byte("1e15"))
	slow, _ := ParseRate([]byte("1/3650d"))
	k := key{rule: Rule{Algorithm: Token, Limit: Units(maxUnits), Rate: fast}}
	k.decide(Call{Cost: Units(maxUnits)})

	k.rule.Limit, k.rule.Rate = Units(1), slow
	d := k.decide(Call{Cost: Units(1)})
	assert.Equal(t, Decision{Limit: 1, WaitMs: longestWait.CeilMs(), ResetMs: longestWait.CeilMs()}, d)
}

func TestAFromFirstCountStaysWithItsLastSpendWhenTheWindowShortens(t *testing.T) {
	k := key{rule: Rule{Algorithm: Fixed, Limit: Units(2), Window: Hour, FromFirst: true}}
	k.decide(Call{Now: 10 * Second, Cost: Units(1)})
	k.decide(Call{Now: 30 * Minute, Cost: Units(1)})

	k.rule.Window = Minute
	assert.Equal(t, Decision{Limit: 2, WaitMs: 9000, ResetMs: 9000}, k.decide(Call{Now: 30*Minute + Second, Cost: Units(1)}))
}

func TestCallsInIsExactForALargeCostWithAFraction(t *testing.T) {
	cost, _ := ParseAmount([]byte("100000000000000.5"))
	assert.Equal(t, Units(1).CallsIn(9), cost.CallsIn(maxUnits))
	assert.Equal(t, Units(1).CallsIn(2), cost.CallsIn(200000000000001))
}

func TestCalendarWindows(t *testing.T) {
	for _, c := range []struct {
		name, zone      string
		period          Period
		now, start, end string
	}{
		{"a month of 31 days, at its last moment", "UTC", Monthly, "2027-01-31T23:59:59.999999Z", "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"},
		{"a month of 30 days", "UTC", Monthly, "2027-04-30T12:00:00Z", "2027-04-01T00:00:00Z", "2027-05-01T00:00:00Z"},
		{"December", "America/New_York", Monthly, "2028-01-01T04:59:59Z", "2027-12-01T00:00:00-05:00", "2028-01-01T00:00:00-05:00"},
		{"29 February", "UTC", Daily, "2028-02-29T00:00:00Z", "2028-02-29T00:00:00Z", "2028-03-01T00:00:00Z"},
		{"a leap February", "UTC", Monthly, "2028-02-29T08:00:00Z", "2028-02-01T00:00:00Z", "2028-03-01T00:00:00Z"},
		{"a day of 23 hours", "Europe/Berlin", Daily, "2027-03-28T12:00:00Z", "2027-03-28T00:00:00+01:00", "2027-03-29T00:00:00+02:00"},
		{"a day of 25 hours", "Europe/Berlin", Daily, "2027-10-31T22:30:00Z", "2027-10-31T00:00:00+02:00", "2027-11-01T00:00:00+01:00"},
		{"a half-hour offset", "Asia/Kolkata", Daily, "2027-06-01T18:30:00Z", "2027-06-02T00:00:00+05:30", "2027-06-03T00:00:00+05:30"},
		{"a half-hour change", "Australia/Lord_Howe", Daily, "2027-10-03T03:00:00Z", "2027-10-03T00:00:00+10:30", "2027-10-04T00:00:00+11:00"},
		{"a Sunday, in the week from Monday", "UTC", Weekly, "2027-01-03T23:00:00Z", "2026-12-28T00:00:00Z", "2027-01-04T00:00:00Z"},
		{"a year", "Pacific/Auckland", Yearly, "2027-12-31T11:00:00Z", "2028-01-01T00:00:00+13:00", "2029-01-01T00:00:00+13:00"},
		{"midnight skipped", "America/Sao_Paulo", Daily, "2018-11-04T12:00:00Z", "2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"},
		{"midnight twice", "America/Havana", Daily, "2023-11-05T00:30:00-05:00", "2023-11-05T00:00:00-04:00", "2023-11-06T00:00:00-05:00"},
		{"the last hour twice", "America/Sao_Paulo", Daily, "2018-02-17T23:30:00-03:00", "2018-02-17T00:00:00-02:00", "2018-02-18T00:00:00-03:00"},
		{"back across midnight", "America/St_Johns", Daily, "2006-10-28T23:30:00-03:30", "2006-10-29T00:00:00-02:30", "2006-10-30T00:00:00-03:30"},
		{"a date skipped", "Pacific/Apia", Daily, "2011-12-29T12:00:00-10:00", "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00"},
		{"the epoch", "America/New_York", Yearly, "1970-01-01T00:00:00Z", "1969-01-01T00:00:00-05:00", "1970-01-01T00:00:00-05:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			at := func(text string) Micros {
				parsed, err := time.Parse(time.RFC3339Nano, text)
				require.NoError(t, err)
				return Micros(parsed.UnixMicro())
			}
			zone, err := time.LoadLocation(c.zone)
			require.NoError(t, err)
			start, end := Calendar{Period: c.period, Zone: zone}.WindowAt(at(c.now))
			assert.Equal(t, at(c.start), start, "start")
			assert.Equal(t, at(c.end), end, "end")
		})
	}
}
