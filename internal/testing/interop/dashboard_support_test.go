//go:build interop

package interop

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

const supportPolicies = `
login: {limits: {tries: log 1 1h}, ban: [15m, 150m]}
trial: {limits: {l: log 1 1h}, shadow: true}
llm:
  limits:
    quota: {rule: fixed 100 year, unit: tokens, durable: true}
    per_key: {rule: log 5 1h, per: key}
  plans: {pro: {quota: fixed 900 year}, team: {quota: fixed 500 year}}
  overrides: {"partner:*": {per_key: log 50 1h}}
metered: {limits: {all: log 99 1h, each: {rule: fixed 1 year, per: key, durable: true}}}
`

// supportDesk is a server on its own, and its dashboard in a browser.
type supportDesk struct {
	*testing.T
	*resptest.Client
	ctx                   context.Context
	process               *os.Process
	host, policies, users string
}

func usersWith(password string) []byte {
	return fmt.Appendf(nil, "ada: {password: 'sha256:%x', role: write}\nbob: {password: 'sha256:%[1]x', role: read}\napp: {password: 'sha256:%[1]x', role: check}", sha256.Sum256([]byte(password)))
}

func openSupportDesk(t *testing.T) *supportDesk {
	dir, port := t.TempDir(), reservePort(t)
	d := &supportDesk{T: t, ctx: openBrowser(t), host: "127.0.0.1:" + reservePort(t), policies: filepath.Join(dir, "policies"), users: filepath.Join(dir, "users")}
	require.NoError(t, os.WriteFile(d.policies, []byte(supportPolicies), 0o600))
	require.NoError(t, os.WriteFile(d.users, usersWith("secret"), 0o600))
	cmd := exec.CommandContext(t.Context(), binary, "--port", port, "--http", d.host, "--dir", t.TempDir(), "--policies", d.policies, "--users", d.users)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	require.Eventually(t, func() bool {
		reply, _ := exec.CommandContext(t.Context(), "redis-cli", "-p", port, "--user", "ada", "--pass", "secret", "DBSIZE").Output()
		return string(reply) == "0\n"
	}, time.Minute, 20*time.Millisecond)
	d.process, d.Client = cmd.Process, resptest.Dial(t, "127.0.0.1:"+port)
	d.Do("AUTH ada secret")
	return d
}

func (d *supportDesk) logIn(user string) {
	require.NoError(d, chromedp.Do(d.ctx, chromedp.Navigate("http://"+user+":secret@"+d.host)))
	d.expect("health", "Healthy")
	d.run(`window.confirm = () => true`)
}

func (d *supportDesk) run(script string) {
	d.Helper()
	evaluate[bool](d.ctx, d.T, "{"+script+"}; true")
}

func (d *supportDesk) expect(id, want string) {
	d.Helper()
	expectShown(d.ctx, d.T, id, want)
}

// refresh spares the test the wait for the page's timer.
func (d *supportDesk) refresh() { d.run(`document.dispatchEvent(new Event("visibilitychange"))`) }

func (d *supportDesk) togglePause() { d.run(`document.getElementById("pause").click()`) }

func (d *supportDesk) lookUp(name, policy string) {
	d.run(fmt.Sprintf(`const form = document.forms.lookup; form.elements.name.value = %q; form.elements.policy.value = %q; form.requestSubmit()`, name, policy))
}

// find is an expression for the first button, link or summary whose text starts so.
func find(text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("main button, main a, summary")].find((e) => e.innerText.startsWith(%q))`, text)
}

func (d *supportDesk) press(text string) {
	d.Helper()
	d.run(find(text) + ".click()")
}

func (d *supportDesk) isInView(element string) bool {
	return evaluate[bool](d.ctx, d.T, `(({top, bottom}) => top >= 0 && bottom <= innerHeight)(`+element+`.getBoundingClientRect())`)
}

func (d *supportDesk) has(text string) bool { return evaluate[bool](d.ctx, d.T, "!!"+find(text)) }

// submit fills in the form that has a button, and presses that.
func (d *supportDesk) submit(button, fields string) {
	d.Helper()
	d.run(fmt.Sprintf(`for (const [name, value] of Object.entries(%s)) %s.form.elements[name].value = value`, fields, find(button)))
	d.press(button)
}

func TestSupportFindsWhoIsBlockedAndWhy(t *testing.T) {
	d := openSupportDesk(t)
	for _, call := range []string{`CORP\nina login`, "2001:db8:1:2::9 login ANONYMOUS", "gone login"} {
		d.Do("RL.CHECK " + call)
		d.Do("RL.CHECK " + call)
	}
	d.Do("SELECT 3")
	d.Do("RL.TOKEN bucket 10 1/d 10")
	d.Call("RL.LOG", strings.Repeat("long", 70), "0", "1h")
	d.logIn("ada")

	d.lookUp(`CORP\nina`, "")
	d.expect("finding", `CORP\nina under login banned It is banned after a denial, and the ban ends in 15 min`)
	d.press("Reset")
	d.expect(".outcome", "was reset")
	assert.Regexp(t, "^1 ", d.Do(`RL.CHECK CORP\nina login`))
	d.expect("finding", "blocked It has used up tries. The next call passes in 60 min") // with nothing pressed

	d.lookUp("gone", "")
	d.expect("finding", "banned")
	d.togglePause() // so that it is pressed before the next refresh
	d.Do("RL.RESET gone login")
	d.press("Reset")
	d.expect(".outcome", "There was nothing to reset.")
	d.togglePause()

	d.lookUp("mistyped", "login")
	d.expect("finding", "Nothing is stored for it")
	assert.False(t, d.has("Reset"))

	d.press("2001:db8:1:2::/64")
	d.expect("finding", "address under login banned")
	d.lookUp("[2001:db8:1:2::77]:443", "")
	d.expect("finding", "2001:db8:1:2::/64 address under login banned")
	d.press("bucket")
	d.expect("finding", "in database 3 blocked A call like its latest, with a cost of 10, passes in 10 d")
	d.Do("SELECT 0")
	d.Do("SET text v")
	d.lookUp("text", "")
	d.expect("finding", "text string key It does not expire.")
	d.press("longlong")
	d.expect("finding", "only the first 256 bytes")
	for _, pasted := range []string{"", "..."} {
		d.lookUp(strings.Repeat("long", 64)+pasted, "login")
		d.expect("finding", "only the first 256 bytes")
	}

	d.logIn("bob")
	d.lookUp("bucket", "")
	d.expect("finding", "You are logged in as bob, who may only read.")
	assert.False(t, d.has("Reset"))
}

func TestSupportChangesAPlanAndGrants(t *testing.T) {
	d := openSupportDesk(t)
	d.Do("RL.CHECK acme llm UNIT tokens 100 PER key k1")
	d.logIn("ada")
	d.lookUp("acme", "")
	d.expect("finding", "blocked It has used up quota.")
	d.submit("Show", `{"per[key]": "k1"}`)
	d.expect("finding", "1 spent, 4 of 5 left")
	d.submit("Grant", `{amount: 25, note: "<b>sorry</b>"}`)
	d.expect("finding", "and 25 granted 100 spent, 25 of 125 left")
	d.expect("finding", "25 more of quota By the user ada on")
	d.expect("finding", "<b>sorry</b>")
	d.submit("Change the plan", `{plan: "pro"}`)
	d.expect("finding", "acme under llm plan pro A call like its latest, with 100 tokens, passes now, if its key has not used up per_key. "+
		"There is room now for at most 825 tokens.")
	assert.Regexp(t, `^1 925 825 `, d.Do("RL.CHECK acme llm 0 UNIT tokens 1 PEEK"))

	d.press("Plans, overrides")
	d.expect("policies", "Plans pro: quota fixed 900 year team: quota fixed 500 year Overrides partner:*: per_key log 50 1h")
	d.run(`fetch(` + find("open window") + `.href).then((r) => r.text()).then((text) => (document.body.append(Object.assign(document.createElement("p"), {id: "csv", textContent: text}))))`)
	d.expect("csv", ",100,925")
	screenshot(d.ctx, t, "dashboard-subject")
	require.NoError(t, chromedp.Do(d.ctx, chromedp.EmulateViewport(360, 740)))
	assert.LessOrEqual(t, evaluate[int](d.ctx, t, `document.documentElement.scrollWidth`), 360, "nothing sticks out of a phone's screen")

	d.press("End")
	d.expect("finding", "25 of 125 left")
	d.press("Reset")
	d.expect("finding", "125 of 125 left")
	assert.Regexp(t, ` 100 125$`, d.Do("RL.USAGE llm quota 0"), "the bill stays")

	d.Repeat(6, "RL.CHECK globex llm UNIT tokens 1 PER key prod ID %d")
	d.lookUp("globex ", "")
	d.expect("finding", "blocked It has used up per_key for the key prod.")
	d.press("Clear this key")
	d.expect("finding", "5 spent, 95 of 100 left")
	d.expect("finding", "0 spent, 5 of 5 left")

	d.lookUp("newcomer", "llm")
	d.expect("finding", "Nothing is stored")
	d.submit("Change the plan", `{plan: "pro"}`)
	d.expect("finding", "900 of 900 left")
}

func TestSupportChangesWhatIsShown(t *testing.T) {
	d := openSupportDesk(t)
	d.logIn("ada")
	useUp := func(subject, key string) {
		d.Call("RL.CHECK", subject, "metered", "PER", "key", key)
		d.Call("RL.CHECK", subject, "metered", "PER", "key", key)
	}

	// A name gets its plan as it reads.
	for _, typed := range []string{" newco", `CORP\nina`} {
		meant := strings.TrimSpace(typed)
		d.lookUp(typed, "llm")
		d.expect("finding", "Nothing is stored")
		d.submit("Change the plan", `{plan: "pro"}`)
		d.expect(".outcome", meant+" under llm: The plan was changed to pro.")
		assert.Contains(t, d.Do("RL.INSPECT "+meant+" llm"), "plan pro")
	}
	useUp(" padded ", "k")
	d.lookUp(" padded ", "metered")
	d.expect("finding", `\x20padded\x20 under metered blocked`)
	d.refresh()
	d.expect("most-denied", `\x20padded\x20 metered`)

	// Each card stays with its own key, even one that is not text, while another is denied.
	useUp("org", "k1\xff")
	d.Repeat(6, "RL.CHECK org llm UNIT tokens 1 PER key prod ID %d")
	d.lookUp("org", "")
	d.expect("finding", `each for the key k1\xff.`)
	useUp("org", "k2")
	d.refresh()
	d.expect("finding", "2 spent, 97 of 99 left")
	d.expect("finding", "per_key for the key prod.")
	d.run(`document.querySelector('[data-key="each"] button[type=button]').click()`)
	d.expect(".outcome", `org under metered: What the key k1\xff had spent was cleared.`)
	assert.Regexp(t, "^0 ", d.Do("RL.CHECK org metered PER key k2 PEEK"))
	assert.Regexp(t, "^1 ", d.Do("RL.CHECK org metered PER key k1\xff PEEK"))

	d.lookUp("org", "metered")
	d.expect("finding", "each for the key k2.")
	d.press("Reset")
	d.expect(".outcome", "What it had spent was reset")
	d.expect("finding", "0 spent, 99 of 99 left")
	assert.Regexp(t, "^1 ", d.Do("RL.CHECK org metered PER key k2 PEEK"))

	d.Do("RL.CHECK caller llm UNIT tokens 200 PER key k PLAN pro")
	d.lookUp("caller", "")
	d.expect("finding", "This view is for calls that name the plan pro, as its latest did.")
	d.submit("Show", `{"per[key]": "k"}`)
	d.expect("finding", "1 spent, 4 of 5 left")
	d.expect("finding", "from the plan pro 200 spent, 700 of 900 left")
	screenshot(d.ctx, t, "dashboard-call-plan")
	d.submit("View", `{plan: ""}`)
	d.expect("finding", "caller under llm blocked")

	useUp("mirror", "a\u202eb")
	d.Call("RL.ASSIGN", "mirror", "llm", "PLAN", "pro", "NOTE", "c\u202ed")
	d.lookUp("mirror", "")
	d.expect("finding", `It has used up each for the key a\u202eb.`)
	d.expect("finding", `: c\u202ed`)
	assert.NotContains(t, evaluate[string](d.ctx, t, "document.body.textContent"), "\u202e")
	assert.Contains(t, evaluate[[]string](d.ctx, t, `[...document.querySelectorAll(".found > p bdi")].map((e) => e.innerText)`), `a\u202eb`)

	d.run(`document.querySelector('[data-key="login"] summary').click()`)
	d.expect("policies", "a ban of 15 min, then 150 min")
}

// badLink is a proxy between the browser and the server, which can hold up or spoil requests.
type badLink struct {
	server http.Handler
	fault  atomic.Pointer[linkFault]
}

// linkFault serves the requests whose address has a part, in place of the server.
type linkFault struct {
	part  string
	serve http.HandlerFunc
}

func (d *supportDesk) useBadLink() *badLink {
	link := &badLink{server: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: d.host})}
	front := httptest.NewUnstartedServer(link)
	front.Config.BaseContext = func(net.Listener) context.Context { return d.Context() } // which ends the requests that are held
	front.Start()
	d.Cleanup(front.Close)
	d.host = front.Listener.Addr().String()
	return link
}

func (l *badLink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if fault := l.fault.Load(); fault != nil && strings.Contains(r.RequestURI, fault.part) {
		fault.serve(w, r)
		return
	}
	l.server.ServeHTTP(w, r)
}

func (l *badLink) spoil(part string, serve http.HandlerFunc) { l.fault.Store(&linkFault{part, serve}) }

func (l *badLink) mend() { l.fault.Store(nil) }

// hold keeps requests waiting, until release lets the first of them through.
func (l *badLink) hold(part string) (release func()) {
	released := make(chan struct{})
	var arrivals atomic.Int32
	l.spoil(part, func(w http.ResponseWriter, r *http.Request) {
		turn := released
		if arrivals.Add(1) > 1 {
			turn = nil
		}
		select {
		case <-turn:
			l.server.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	return func() { close(released) }
}

func TestSupportOverABadLink(t *testing.T) {
	d := openSupportDesk(t)
	link := d.useBadLink()
	d.Do("RL.CHECK slow llm UNIT tokens 1 PER key k")
	d.Do("RL.CHECK other llm UNIT tokens 1 PER key k")
	d.logIn("ada")

	// The look-up outlasts a refresh.
	release := link.hold("name=slow")
	d.lookUp("slow", "")
	d.Do("RL.LOG refreshed 0 1h")
	d.refresh()
	d.expect("most-denied", "refreshed")
	release()
	d.expect("finding", "slow under llm")

	release = link.hold("/v1/assign")
	d.submit("Change the plan", `{plan: "pro"}`)
	d.lookUp("other", "")
	d.expect("finding", "other under llm")
	release()
	d.expect(".outcome", "slow under llm: The plan was changed to pro.")

	link.spoil("other", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "not JSON", http.StatusBadGateway) })
	d.submit("Change the plan", `{plan: "pro"}`)
	d.expect("lookup-error", "could not be brought up to date: Bad Gateway.")
	link.mend()
	d.Do("RL.CHECK other llm UNIT tokens 1 PER key k")
	d.refresh()
	d.expect("finding", "2 spent")
	d.expect(".outcome", "other under llm: That may or may not have been done: Bad Gateway.")
	assert.Empty(t, evaluate[string](d.ctx, t, `document.getElementById("lookup-error").textContent`))

	link.spoil("name=slow", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"keys":null,"subj`) })
	d.lookUp("slow", "")
	d.expect("lookup-error", "The look-up failed: the answer was cut short or garbled.")

	link.hold("name=other")
	d.run(`const timeout = AbortSignal.timeout; AbortSignal.timeout = () => timeout.call(AbortSignal, 200)`) // to spare the test the wait
	d.lookUp("other", "")
	d.expect("lookup-error", "The look-up failed: no answer came in 10 s.")
}

func TestTheDashboardStaysTrueWhileItIsOpen(t *testing.T) {
	d := openSupportDesk(t)
	for i := range 12 {
		d.Repeat(20-i, fmt.Sprintf("RL.LOG key%c 0 1h AT %%d", 'A'+i))
	}
	d.Repeat(4, "RL.CHECK tester trial AT %d")
	d.logIn("ada")
	d.expect("most-denied", "tester trial not enforced 3")
	require.NoError(t, os.WriteFile(d.policies, []byte(strings.Replace(supportPolicies, "shadow: true", "shadow: false", 1)), 0o600))
	d.expect("policies", "trial 0.0% denied, 75.0% would be denied")
	d.expect("alerts", "New policies came into force")

	// The row rises while it has the focus and its name is selected.
	d.run(`const row = ` + find("keyC") + `; row.focus(); getSelection().selectAllChildren(row.querySelector(".name"))`)
	d.Repeat(10, "RL.LOG keyC 0 1h AT %d")
	d.refresh()
	d.expect("most-denied", "keyC 28 keyA 20")
	assert.Equal(t, "keyC keyC", evaluate[string](d.ctx, t, `getSelection() + " " + document.activeElement.querySelector(".name").innerText`))

	// Another overtakes it between the press and the release.
	d.run(`getSelection().empty(); ` + find("keyC") + `.scrollIntoView()`)
	at := evaluate[[2]float64](d.ctx, t, `(({x, y}) => [x + 200, y + 10])(`+find("keyC")+`.getBoundingClientRect())`)
	mouse := func(kind input.DispatchMouseEventType) {
		require.NoError(t, chromedp.Do(d.ctx, chromedp.MouseEvent(kind, at[0], at[1], chromedp.ButtonLeft, chromedp.ClickCount(1))))
	}
	mouse(input.DispatchMouseEventTypeMousePressed)
	d.Repeat(30, "RL.LOG keyD 0 1h AT %d")
	d.Do("RL.LOG keyC 5 1h")
	d.run(`performance.clearResourceTimings()`)
	d.refresh()
	require.Eventually(t, func() bool { return evaluate[bool](d.ctx, t, `performance.getEntriesByType("resource").length > 0`) }, time.Minute, 20*time.Millisecond)
	mouse(input.DispatchMouseEventTypeMouseReleased)
	d.expect("finding", "keyC log key")

	d.togglePause()
	d.expect("health", "Paused")
	d.expect("alerts", "The figures are")
	d.togglePause()
	d.expect("health", "Healthy")
	require.NoError(t, d.process.Signal(syscall.SIGSTOP))
	d.expect("health", "Out of date")
	require.NoError(t, chromedp.Do(d.ctx, chromedp.EmulateViewport(320, 400)))
	d.run(`scrollTo(0, 9999)`)
	assert.True(t, d.isInView(`document.getElementById("health")`))
	require.NoError(t, d.process.Signal(syscall.SIGCONT))
	d.expect("health", "Healthy")

	require.NoError(t, os.WriteFile(d.users, usersWith("changed"), 0o600))
	require.NoError(t, d.process.Signal(syscall.SIGHUP))
	d.expect("alerts", "Please log in again")
}
