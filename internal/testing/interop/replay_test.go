//go:build interop

package interop

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/internal/tools/replay"
	"github.com/rlserver/rlserver/internal/tools/replay/render"
)

// showReplay opens the page for a log under one of the example policies.
func showReplay(t *testing.T, policyName string, log []byte) (ctx context.Context, ask func(expression string) string) {
	policies, err := policy.Load("../../../examples/policies.yaml")
	require.NoError(t, err)
	p, err := policies.Find([]byte(policyName))
	require.NoError(t, err)
	report, err := replay.Run(bytes.NewReader(log), p, replay.Options{Compare: true, Top: 10})
	require.NoError(t, err)
	var page bytes.Buffer
	require.NoError(t, render.HTML(&page, report))
	path := filepath.Join(t.TempDir(), "replay.html")
	require.NoError(t, os.WriteFile(path, page.Bytes(), 0o600))

	ctx = openBrowser(t)
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate((&url.URL{Scheme: "file", Path: path}).String())))
	return ctx, func(expression string) string {
		answer, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")"))
		require.NoError(t, err)
		return answer
	}
}

const replayFitsScreen = `[document.documentElement, ...document.querySelectorAll(".scrolls")].every(e => e.scrollWidth <= e.clientWidth)`

func TestReplayPageShowsTheSampleLog(t *testing.T) {
	log, err := os.ReadFile("../../../examples/access.log")
	require.NoError(t, err)
	ctx, ask := showReplay(t, "search", log)

	assert.Equal(t, "72 12.6%", ask(`document.querySelector("#denied").innerText`))
	assert.Equal(t, "203.0.113.7", ask(`document.querySelector("#subjects code").innerText`))
	assert.Equal(t, "true", ask(`[...document.querySelectorAll("#timeline .denied")].some(bar => bar.getBoundingClientRect().height > 20)`))
	assert.Equal(t, "0", ask(`document.querySelectorAll("script, link, [src], [href]").length + performance.getEntriesByType("resource").length`))

	const background = "getComputedStyle(document.body).backgroundColor"
	preferColors(ctx, t, "light")
	light := ask(background)
	screenshot(ctx, t, "replay-light")
	preferColors(ctx, t, "dark")
	assert.NotEqual(t, light, ask(background))
	screenshot(ctx, t, "replay-dark")

	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(320, 640)))
	assert.Equal(t, "true", ask(replayFitsScreen))
	screenshot(ctx, t, "replay-phone")
}

func TestReplayPageShowsAFewDenialsAndExplainsBans(t *testing.T) {
	log := bytes.NewBufferString("time,user\n" + strings.Repeat("1700000010,mallory\n", 7))
	for i := range 20_000 {
		fmt.Fprintf(log, "%d,user%d\n", 1_700_000_000+i/1000, i/2)
	}
	ctx, ask := showReplay(t, "login", log.Bytes())

	for bars, least := range map[string]int{"#timeline .denied": 3, "#timeline .banned": 3, "#denials .denied": 20, "#denials .banned": 20} {
		assert.Equal(t, "true", ask(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(bar => bar.getBoundingClientRect().height >= %d)`, bars, least)), bars)
	}
	assert.Contains(t, ask(`document.querySelector(".legend").innerText`), "Denied by a ban")
	assert.Contains(t, ask(`document.querySelector("#ban").innerText`), "started 1 ban, which denied a further 1 request")
	assert.Contains(t, ask(`document.querySelector("#reading").innerText`), "mallory")
	screenshot(ctx, t, "replay-ban")
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(320, 640)))
	assert.Equal(t, "true", ask(replayFitsScreen))
	screenshot(ctx, t, "replay-ban-phone")
}

// brokenOnPhone lists what is divided between two lines of a table: a part of an address, a number or a word.
const brokenOnPhone = `[...document.querySelectorAll("th, td, dd")].flatMap(cell => {
	const broken = [], texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
	while (texts.nextNode()) {
		for (const part of texts.currentNode.data.matchAll(/\d+(?:[.,]\d+)+|\w{1,16}/g)) {
			const range = new Range();
			range.setStart(texts.currentNode, part.index);
			range.setEnd(texts.currentNode, part.index + part[0].length);
			if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(part[0]);
		}
	}
	return broken;
})`

func TestReplayPageKeepsAddressesWholeOnAPhone(t *testing.T) {
	log := "time,ip\n" + strings.Repeat("1700000000,198.151.100.123\n1700000000,2001:db8:aaaa:bbbb::1\n", 12_000)
	for _, policyName := range []string{"login", "search"} {
		ctx, ask := showReplay(t, policyName, []byte(log))
		require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(320, 640)))
		screenshot(ctx, t, "replay-addresses-"+policyName)
		assert.Empty(t, ask(brokenOnPhone), policyName)
		assert.Equal(t, "true", ask(replayFitsScreen), policyName)
	}
}

func TestReplayPageShowsALogsTextAsText(t *testing.T) {
	const markup = "<script>boom()</script><img src=x onerror=boom()>"
	long := strings.Repeat("w", 4000)
	log := "time,user\n" + strings.Repeat("1700000000,"+markup+"\n1700000001,a\x1b[2J\n1700000002,"+long+"\n", 70) + markup + ",x\n"
	ctx, ask := showReplay(t, "search", []byte(log))

	assert.Equal(t, markup+`,a\x1b[2J,`+long[:128]+"...", ask(`[...document.querySelectorAll("#subjects code")].map(e => e.textContent)`))
	assert.Contains(t, ask(`document.querySelector(".warning:not(#warnings)").textContent`), markup)
	assert.Equal(t, "0", ask(`document.querySelectorAll("script, img").length`))
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(320, 640)))
	assert.Equal(t, "true", ask(replayFitsScreen))
	screenshot(ctx, t, "replay-odd-text")
}
