//go:build interop

package interop

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func evaluate[T any](ctx context.Context, t *testing.T, expression string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	require.NoError(t, err, expression)
	return value
}

// shownIn returns the visible text of the element with an id, or of all those of a ".class".
func shownIn(ctx context.Context, t *testing.T, id string) string {
	t.Helper()
	const script = `[...document.querySelectorAll(%q.replace(/^\b/, "#"))].filter((e) => e.checkVisibility()).map((e) => e.innerText).join(" ")`
	return strings.Join(strings.Fields(evaluate[string](ctx, t, fmt.Sprintf(script, id))), " ")
}

// expectShown waits for that to contain some text.
func expectShown(ctx context.Context, t *testing.T, id, want string) {
	t.Helper()
	text := shownIn(ctx, t, id)
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(text, want) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		text = shownIn(ctx, t, id)
	}
	require.Contains(t, text, want)
}

// pressTabUntil moves the focus as a keyboard does, to an element with this text.
func pressTabUntil(ctx context.Context, t *testing.T, text string) {
	t.Helper()
	for range 50 {
		require.NoError(t, chromedp.Do(ctx, chromedp.KeyEvent(kb.Tab)))
		if strings.HasPrefix(evaluate[string](ctx, t, `document.activeElement.matches("button") ? document.activeElement.innerText : ""`), text) {
			return
		}
	}
	require.FailNow(t, "the keyboard cannot reach it", text)
}

func TestTheDashboard(t *testing.T) {
	c := startCluster(t, "--policies", "../../../examples/policies.yaml", "--requirepass", "secret")
	ctx, client := openBrowser(t), c.nodes[1].dial()
	client.Do("AUTH secret")
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(strings.Replace(c.nodes[0].httpURL, "//", "//default:secret@", 1))))
	expectShown(ctx, t, "welcome", "redis-cli -p "+c.nodes[0].port+" --user default --askpass")
	suggested := exec.CommandContext(t.Context(), "sh", "-c", shownIn(ctx, t, "first-command")+" PEEK")
	suggested.Stdin = strings.NewReader("secret\n")
	expectShown(ctx, t, "health", "Healthy")
	screenshot(ctx, t, "dashboard-empty")
	replies, err := suggested.Output()
	require.NoError(t, err)
	assert.Equal(t, 12, strings.Count(string(replies), "1\n10\n10\n"), string(replies))

	const hostile = `<img src=x onerror="document.title='run'"><script>throw 1</script>`
	for range 70 {
		client.Call("RL.LOG", hostile, "5", "1h")
		client.Call("RL.LOG", "\xff\x00\u202e"+strings.Repeat("long", 50), "40", "1h")
		client.Do("RL.CHECK alice login")
		client.Do("RL.CHECK bob search AT 1")
	}
	expectShown(ctx, t, "figures", "Allowed 122")
	expectShown(ctx, t, "figures", "Denied 160")
	expectShown(ctx, t, "most-denied", hostile+` 65 alice login 65 \xff\x00\u202elong`)
	expectShown(ctx, t, "policies", "search shadow 14.3% would be denied")

	pressTabUntil(ctx, t, "alice")
	require.NoError(t, chromedp.Do(ctx, chromedp.KeyEvent(kb.Enter)))
	expectShown(ctx, t, "finding", "alice under login banned It is banned after a denial, and the ban ends in 15 min")
	screenshot(ctx, t, "dashboard-light")
	pressTabUntil(ctx, t, "Reset")
	require.NoError(t, chromedp.Do(ctx, chromedp.KeyEvent(kb.Enter)))
	expectShown(ctx, t, "finding", "Nothing is stored for alice")
	assert.Regexp(t, `^1 5 4 `, client.Do("RL.CHECK alice login"))

	require.NoError(t, chromedp.Do(ctx, chromedp.Click("#most-denied button")))
	expectShown(ctx, t, "finding", hostile+" log key blocked The next call passes in 60 min")
	assert.Equal(t, "rlserver 0", evaluate[string](ctx, t, `document.title + " " + document.querySelectorAll("main img, main script").length`))
	assert.True(t, evaluate[bool](ctx, t, `performance.getEntriesByType("resource").every((e) => new URL(e.name).origin === location.origin)`))

	c.nodes[2].kill()
	expectShown(ctx, t, "nodes", c.nodes[2].name+" down")
	expectShown(ctx, t, "health", "Needs a look")
	light := evaluate[string](ctx, t, `getComputedStyle(document.body).backgroundColor`)
	preferColors(ctx, t, "dark")
	assert.NotEqual(t, light, evaluate[string](ctx, t, `getComputedStyle(document.body).backgroundColor`))
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(360, 740)))
	assert.LessOrEqual(t, evaluate[int](ctx, t, `document.documentElement.scrollWidth`), 360, "nothing sticks out of a phone's screen")
	screenshot(ctx, t, "dashboard-phone-dark")

	c.nodes[1].kill()
	expectShown(ctx, t, "alerts", "There is no quorum")
	expectShown(ctx, t, "partitions", "no quorum, 0 of 256 partitions served")
	assert.NotRegexp(t, `:\d+ up`, shownIn(ctx, t, "nodes"))
	status, err := exec.CommandContext(t.Context(), binary, "cluster", "--cluster-addr", c.nodes[0].name, "status").Output()
	require.Error(t, err)
	assert.Contains(t, string(status), "There is no quorum")
	assert.NotContains(t, string(status), " up ")

	c.nodes[0].kill()
	expectShown(ctx, t, "alerts", "The server does not answer")
}
