//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// openClusterDesk is a support desk whose page and client are at different nodes.
func openClusterDesk(t *testing.T) (*supportDesk, *testCluster) {
	policies := filepath.Join(t.TempDir(), "policies")
	require.NoError(t, os.WriteFile(policies, []byte(supportPolicies), 0o600))
	c := startCluster(t, "--policies", policies, "--requirepass", "secret")
	d := &supportDesk{T: t, ctx: openBrowser(t), Client: c.nodes[1].dial(), host: strings.TrimPrefix(c.nodes[0].httpURL, "http://")}
	d.Do("AUTH secret")
	d.logIn("default")
	return d, c
}

// doubleClick leaves time between the clicks for the first to be answered.
func (d *supportDesk) doubleClick(text, firstOutcome string) {
	d.run(find(text) + `.scrollIntoView({block: "center"})`)
	at := evaluate[[2]float64](d.ctx, d.T, `(({x, y}) => [x + 10, y + 10])(`+find(text)+`.getBoundingClientRect())`)
	for count := 1; count <= 2; count++ {
		for _, kind := range []input.DispatchMouseEventType{input.DispatchMouseEventTypeMousePressed, input.DispatchMouseEventTypeMouseReleased} {
			require.NoError(d, chromedp.Do(d.ctx, chromedp.MouseEvent(kind, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(count))))
		}
		if count == 1 {
			d.expect(".outcome", firstOutcome)
			d.run(find(text) + `.scrollIntoView({block: "center"})`) // the next row takes its place
			at = evaluate[[2]float64](d.ctx, d.T, `(({x, y}) => [x + 10, y + 10])(`+find(text)+`.getBoundingClientRect())`)
		}
	}
}

func TestSupportCanUndoItsMistakesInACluster(t *testing.T) {
	d, _ := openClusterDesk(t)
	assignments := func(subject string) string {
		_, terms, _ := strings.Cut(d.Do("RL.INSPECT "+subject+" llm"), "assignments")
		return madeAt.ReplaceAllString(terms, "")
	}
	for _, subject := range []string{"acme", "globex", "initech"} { // which are not all on the page's node
		d.Do("RL.ASSIGN " + subject + " llm PLAN pro FOR 14d NOTE trial")
		trial := assignments(subject)
		d.lookUp(subject, "")
		d.expect("finding", subject+" under llm plan pro")
		d.submit("Change the plan", `{plan: "team"}`)
		d.expect("finding", "under llm plan team")
		d.expect(".outcome", "That replaced the plan pro until")
		d.press("Undo")
		d.expect(".outcome", "The change was undone.")
		assert.Equal(t, trial, assignments(subject))
	}

	d.expect("finding", ": trial")
	end := time.Now().UTC().AddDate(0, 0, 40)
	d.submit("Change the plan", fmt.Sprintf(`{plan: "team", lastDay: %q}`, end.Format(time.DateOnly)))
	d.expect("finding", "under llm plan team")
	untilMs := evaluate[int64](d.ctx, t, fmt.Sprintf(`new Date(%d, %d, %d).getTime()`, end.Year(), end.Month()-1, end.Day()+1))
	assert.Contains(t, assignments("initech"), fmt.Sprint("until_ms ", untilMs))

	d.togglePause()
	d.Do("RL.ASSIGN initech llm PLAN pro NOTE colleague")
	d.press("End")
	d.expect(".outcome", "Nothing was changed: it has been changed since it was shown.")
	d.expect("finding", ": colleague")
	d.togglePause()

	d.Do("RL.ASSIGN initech llm CYCLE 5")
	d.expect("finding", "Months start on day 5")
	d.doubleClick("End", "Plan pro was ended.")
	d.Do("RL.CHECK initech llm UNIT tokens 60 PER key k")
	d.expect("finding", "60 spent")
	assert.Contains(t, assignments("initech"), "kind cycle")

	d.submit("Grant", `{amount: 11}`)
	d.expect("finding", "and 11 granted")
	d.submit("Grant", fmt.Sprintf(`{amount: 700, lastDay: %q}`, end.Format(time.DateOnly)))
	d.expect("finding", "Credit: 700 of 700 left")
	d.press("Take back")
	d.expect(".outcome", "The grant of 11 more of quota was taken back.")
	d.Do("RL.CHECK initech llm UNIT tokens 90 PER key k")
	d.expect("finding", "Credit: 650 of 700 left")
	d.expect("finding", "150 in all today")

	d.Do("RL.REPORT initech llm PAUSE 1h")
	d.Do("RL.CHECK initech llm UNIT tokens 1 PER key k ID job-7 QUEUE 1h SHARE batch PRIORITY 2")
	d.expect("finding", "1 call is waiting in line job-7 by default, share batch, priority 2 for")
	screenshot(d.ctx, t, "dashboard-terms")

	require.NoError(t, chromedp.Do(d.ctx, chromedp.EmulateViewport(320, 500)))
	d.run(find("Grant") + `.scrollIntoView()`)
	d.submit("Grant", `{amount: 1e15}`)
	d.expect(".outcome", "Nothing was changed: the grant would raise the limit above 1e15.")
	assert.NotContains(t, shownIn(d.ctx, t, ".outcome"), "taken back")
	assert.True(t, d.isInView(find("Grant")+".form.nextSibling"))
	screenshot(d.ctx, t, "dashboard-terms-phone")

	require.NoError(t, chromedp.Do(d.ctx, chromedp.Reload()))
	d.expect("finding", "initech under llm")
}

var madeAt = regexp.MustCompile(`at_ms \d+`)

func TestTheDashboardTellsWhatTheNextCallWillGet(t *testing.T) {
	d := openSupportDesk(t)
	policies := supportPolicies + "sized: {limits: {fast: {rule: token 30000 30000/m, unit: tokens}, slow: {rule: fixed 1e6 year, unit: tokens}}}\n" +
		"a-shadow-policy-with-a-long-name: {limits: {l: fixed 1 1h}, shadow: true}\n"
	for i := range 60 {
		policies += fmt.Sprintf("quiet%02d: {limits: {l: log 1 1h}}\n", i)
	}
	require.NoError(t, os.WriteFile(d.policies, []byte(policies), 0o600))
	d.logIn("ada")
	d.expect("policies", "Show more: 16 are less busy")
	d.press("Show more")
	d.expect("policies", "quiet59")
	d.run(`const filter = document.getElementById("policy-filter"); filter.value = "SHADOW"; filter.dispatchEvent(new Event("input"))`)
	assert.NotContains(t, shownIn(d.ctx, t, "policies"), "quiet")

	d.Do("RL.CHECK idle sized UNIT tokens 1270")
	d.Do("RL.REPORT idle sized LEFT slow 20000")
	d.Do("RL.CHECK idle sized UNIT tokens 30000 REFUND 0")
	d.Do("RL.LEAKY queue 5 1/h 2")
	d.Do("RL.TOKEN bucket 12 1/h 10")
	d.Do("RL.TOKEN huge 12 1/h 50")
	d.Do("RL.CHECK large sized UNIT tokens 40000")
	d.Do("RL.CHECK forced trial 1 FORCE")
	d.lookUp("forced", "")
	d.expect("finding", "Its latest call is not remembered. One that costs 1 passes in")
	d.submit("Answer for that", `{cost: 2}`)
	d.expect("finding", "One that costs 2 can never pass")
	for name, want := range map[string]string{
		"huge":   "blocked A call like its latest, with a cost of 50, can never pass.",
		"large":  "blocked It has too little left of fast. A call like its latest, with 40,000 tokens, can never pass.",
		"idle":   "There is room now for at most 30,000 tokens.",
		"queue":  "leaky key A call like its latest, with a cost of 2, passes now, with a delay of 120 min.",
		"bucket": "token key blocked A call like its latest, with a cost of 10, passes in 8 h,",
	} {
		d.lookUp(name, "")
		d.expect("finding", want)
	}

	d.Repeat(20_000, "RL.CHECK 203.0.113.77 a-shadow-policy-with-a-long-name AT %d")
	require.NoError(t, chromedp.Do(d.ctx, chromedp.EmulateViewport(320, 640)))
	d.expect("policies", ">99.9% would be denied")
	d.expect("most-denied", "203.0.113.77")
	const cramped = `[document.documentElement, ...document.querySelectorAll("td, th, .ranking .name")]
		.filter((e) => e.scrollWidth > e.clientWidth || e.matches(".name") && e.getClientRects()[0].height > 25).map((e) => e.innerText)`
	assert.Empty(t, evaluate[[]string](d.ctx, t, cramped))
	screenshot(d.ctx, t, "dashboard-phone")
}

func TestAUserWithTheWrongRoleCanLogInAsAnother(t *testing.T) {
	d := openSupportDesk(t)
	require.NoError(t, chromedp.Do(d.ctx, chromedp.Navigate("http://app:secret@"+d.host)))
	assert.Contains(t, evaluate[string](d.ctx, t, "document.body.innerText"), "logged in as app, whose role may not see the dashboard. That takes the read")
	link := evaluate[string](d.ctx, t, `document.links[0].pathname + document.links[0].search`)

	// The browser sends the old login first, and then whatever is typed at its prompt.
	for user, want := range map[string]int{"app": http.StatusUnauthorized, "bob": http.StatusOK} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+user+":secret@"+d.host+link, http.NoBody)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, want, response.StatusCode, user)
		assert.Equal(t, user == "app", response.Header.Get("WWW-Authenticate") != "")
	}
}
