//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestTheTutorial(t *testing.T) {
	r := newReader(t, "tutorial.md", t.TempDir())
	r.followUpTo("Open <http://127.0.0.1:8080/>")

	dashboard := &supportDesk{T: t, ctx: openBrowser(t)}
	require.NoError(t, chromedp.Do(dashboard.ctx, chromedp.Navigate(r.adapt("http://127.0.0.1:8080/"))))
	dashboard.expect("most-denied", "alice")
	dashboard.press("alice")
	dashboard.expect("finding", "blocked It has used up hourly. The next call passes in")
	dashboard.press("Reset the whole subject")
	dashboard.expect(".outcome", "was reset")
	time.Sleep(time.Second) // as the page says, for the app to forget the denial

	r.followUpTo("rlserver reloads the file")
	require.Eventually(t, func() bool {
		log, err := os.ReadFile(r.logOf("8080"))
		return err == nil && strings.Count(string(log), "loaded the policies") > 1
	}, time.Minute, 20*time.Millisecond)
	r.followUpTo("Press Ctrl-C in the first terminal")
	r.pressCtrlC("8080")
	r.followToTheEnd()
}

func TestTheShellCommandsInTheGuides(t *testing.T) {
	for _, page := range []string{"limit-an-api.md", "gateways.md", "http.md"} {
		t.Run(page, func(t *testing.T) { newReader(t, page, filepath.Dir(binary)).followToTheEnd() })
	}
}

func TestTheMoveFromRedis(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir()) // where a copy notes what it wrote
	r := newReader(t, "migrating.md", filepath.Dir(binary))
	r.ports["6379"] = startRedis(t)
	redis := resptest.Dial(t, r.adapt("127.0.0.1:6379"))
	for _, command := range []string{"SET limits:a 1", "SET limits:b 2", "HSET limits:c tokens 3", "SET session:d 4"} {
		redis.Do(command)
	}
	// The page opens with the command of its second step.
	opening, steps, _ := strings.Cut(r.unread, "## 1. Try")
	r.unread = steps
	r.followUpTo("## 2. Copy")
	r.follow(opening)
	assert.Equal(t, "3", resptest.Dial(t, r.adapt("127.0.0.1:6380")).Do("INCR limits:b"))
	r.followToTheEnd()
	assert.Equal(t, "3", redis.Do("GET limits:b"), "the roll-back")
}

func TestTheGuidesQuoteTheExamplesFaithfully(t *testing.T) {
	for _, quote := range []struct{ page, language, file string }{
		{"tutorial.md", "go", "tutorial/main.go"},
		{"limit-an-api.md", "yaml", "policies.yaml"},
		{"password-guessing.md", "yaml", "policies.yaml"},
		{"gateways.md", "yaml", "policies.yaml"},
	} {
		file, err := os.ReadFile("../../../examples/" + quote.file)
		require.NoError(t, err)
		blocks := regexp.MustCompile("(?s)```"+quote.language+"\n(.*?)```").FindAllStringSubmatch(readPage(t, quote.page), -1)
		require.NotEmpty(t, blocks, quote.page)
		for _, block := range blocks {
			for line := range strings.Lines(block[1]) {
				assert.Contains(t, string(file), line, quote.page)
			}
		}
	}
}
