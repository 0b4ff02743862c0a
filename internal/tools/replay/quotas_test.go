package replay

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/tools/replay/requestlog"
)

const quotaLimits = `limits: {
	requests: log 4 1h, per_key: {rule: log 2 1h, per: key}, streams: concurrent 1 5m,
	monthly: {rule: fixed 100 month, unit: tokens, durable: true}},
	plans: {pro: {monthly: fixed 200 month}}`

// withQuotas reads the columns of runQuotas.
var withQuotas = requestlog.Options{Units: map[string]string{"tokens": "n"}, Pers: map[string]string{"key": "k"}, Plan: "tier"}

func runQuotas(t *testing.T, fields, lines string, log requestlog.Options) *Report {
	log.TimeFormat = "s"
	r, err := Run(strings.NewReader("time,user,k,n,tier\n"+lines), policyOf(t, fields), Options{Log: log, Compare: true})
	require.NoError(t, err)
	return r
}

// rows are "name scope: denied/requests affected/subjects size", with the size that denies nothing.
func rows(r *Report) (all []string) {
	for _, l := range r.Limits {
		all = append(all, fmt.Sprintf("%s %s: %d/%d %d/%d %d", l.Name, l.Scope, l.Denied, l.Requests, l.SubjectsAffected, l.Subjects, l.SmallestSize.All))
	}
	return all
}

const quotaLog = `1,acme,k1,10,
	2,acme,k1,10,
	3,acme,k1,10,
	4,acme,k2,80,
	5,acme,k3,1,free
	6,acme,,,
	7,big,k1,150,pro
	8,big,k1,60,pro`

func TestEachLimitHasItsOwnUnitValueAndPlan(t *testing.T) {
	r := runQuotas(t, quotaLimits, quotaLog, withQuotas)
	assert.Equal(t, Tally{Requests: 8, Denied: 3, Subjects: 2, SubjectsAffected: 2}, r.Tally)
	assert.Equal(t, []string{"requests : 0/8 0/2 6", "per_key : 1/7 1/2 3", "monthly : 1/5 1/1 111", "monthly plan pro: 1/2 1/1 210"}, rows(r))
	assert.Equal(t, []string{
		"The limit per_key is left out of 1 of the requests, which have nothing in 'k'.",
		"The limit streams is left out, and no flag brings it in: replay does not know how long a call was in flight.",
		"The limit monthly is left out of 1 of the requests, which have nothing in 'n'.",
		"The policy lacks the plan of 1 of the requests, such as 'free'. Those were replayed with no plan.",
	}, r.Notes)

	var exact []Outcome
	for _, l := range r.Limits[1:] {
		exact = append(exact, Outcome{Denied: l.Comparison.Algorithms[0].Denied, MostInWindow: l.Comparison.Algorithms[0].MostInWindow})
	}
	assert.Equal(t, []Outcome{{Denied: 1, MostInWindow: 2}, {Denied: 1, MostInWindow: 31}, {Denied: 1, MostInWindow: 150}}, exact)
}

func TestALimitThatTheLogCannotSpeakForIsLeftOut(t *testing.T) {
	r := runQuotas(t, quotaLimits, quotaLog, requestlog.Options{})
	assert.Equal(t, []string{"requests : 2/8 1/2 6"}, rows(r))
	assert.Subset(t, r.Notes, []string{
		"The limit per_key is left out. To bring it in, give --per key=FIELD.",
		"The limit monthly is left out. To bring it in, give --unit tokens=FIELD.",
		"No request was given a plan. If the log has it, give --plan FIELD.",
	})

	r = runQuotas(t, "limits: {streams: concurrent 1 5m}, ban: 1m", quotaLog, requestlog.Options{})
	assert.Equal(t, []int64{8, 0, 0, 0}, []int64{r.Requests, r.Denied, r.Exempt, int64(len(r.Limits))})
}

func TestTheSmallestSizeOfAPlanCountsWhatWasSpentBeforeIt(t *testing.T) {
	var lines strings.Builder
	random := rand.New(rand.NewPCG(5, 0))
	for second := range 300 {
		fmt.Fprintf(&lines, "%d,s%d,k%d,%d,%s\n", second, random.IntN(3), random.IntN(2), random.IntN(9), []string{"", "pro"}[random.IntN(2)])
	}
	for _, rules := range [][2]string{{"fixed 999 1m", "fixed %d 1m"}, {"log 999 20s", "log %d 1m"}, {"token 999 0.3", "swc %d 1m"}, {"log 999 1m", "token %d 1"}} {
		at := func(size int64) Limit {
			fields := fmt.Sprintf("limits: {only: {rule: %s, unit: tokens, per: key}}, plans: {pro: {only: "+rules[1]+"}}", rules[0], size)
			return runQuotas(t, fields, lines.String(), withQuotas).Limits[1]
		}
		size := at(1).SmallestSize.All
		assert.Zero(t, at(size).Denied, rules)
		assert.Positive(t, at(size-1).Denied, rules)
	}
}

func TestBansTakeTheirStepsInTurn(t *testing.T) {
	var lines strings.Builder
	for _, second := range []int{0, 0, 59, 61, 61, 130, 700, 700, 1200, 1301} {
		fmt.Fprintf(&lines, "%d,ann,,,\n", second)
	}
	r := runQuotas(t, "limits: {tries: log 1 1s}, ban: [1m, 10m]", lines.String(), requestlog.Options{})
	assert.Equal(t, []int64{6, 3, 3}, []int64{r.Denied, r.Bans, r.DeniedByBan})
	assert.Equal(t, []int64{60_000, 600_000}, r.BanMs)
}

func TestNetworksMatchClientsThatAreKnownByAddress(t *testing.T) {
	p := policyOf(t, `limits: {only: log 1 1m}, exempt: [198.51.100.0/24], overrides: {"2001:db8::/32": {only: log 2 1m}}`)
	log := "time,user,ip\n" + strings.Repeat("1700000000,,198.51.100.7:80\n1700000000,,2001:db8:1::1\n1700000000,198.51.100.7,\n", 3)
	r, err := Run(strings.NewReader(log), p, Options{Log: requestlog.Options{Subject: "user"}})
	require.NoError(t, err)
	assert.EqualValues(t, 3, r.Exempt)
	assert.Equal(t, []string{"only : 2/3 1/1 3", "only for 2001:db8::/32: 1/3 1/1 3"}, rows(r))
}

func TestPerValuesCountTowardTheBoundUntilTheyExpire(t *testing.T) {
	set := newSubjects(policyOf(t, "limits: {only: {rule: log 1 1s, per: key}}"), true)
	s := set.find("acme", false)
	u, err := set.findUse(s, 0)
	require.NoError(t, err)
	before := set.bytes
	require.NoError(t, set.findTrack(s, 0, []byte("k1")).add(u, charge{time: 0, amount: u.limit.Rule.Limit}, nil))

	assert.Positive(t, set.sweep(999_999))
	assert.Greater(t, set.bytes, before)
	assert.Zero(t, set.sweep(2_000_000)) // the sliding counter remembers a second window
	assert.Equal(t, before, set.bytes)
}

func TestASecretPolicyDeniesAsAnyOther(t *testing.T) {
	plain, secret := runQuotas(t, quotaLimits, quotaLog, withQuotas), runQuotas(t, quotaLimits+", secret: true", quotaLog, withQuotas)
	assert.Positive(t, plain.Denied)
	assert.Equal(t, rows(plain), rows(secret))
}
