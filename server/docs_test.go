package server

import (
	"cmp"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/core/policy"
)

func readDoc(t *testing.T, name string) string {
	page, err := os.ReadFile("../docs/" + name)
	require.NoError(t, err)
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// codeBlocks returns the text of a page's fenced blocks in one language, or in any if that is empty.
func codeBlocks(page, language string) (blocks []string) {
	for _, match := range fence.FindAllStringSubmatch(page, -1) {
		if language == "" || match[1] == language {
			blocks = append(blocks, match[2])
		}
	}
	return blocks
}

// An example is a line "> COMMAND" in a code block, and its reply on the next. A reply
// that ends in " ..." is cut short. A line such as "# 3s later" moves the clock.
var docExample = regexp.MustCompile(`(?m)^(?: *# (\S+) later\n)? *> (.*)\n *(.*)$`)

func examplesIn(page string) [][]string {
	return docExample.FindAllStringSubmatch(strings.Join(codeBlocks(page, ""), "\n"), -1)
}

// A page's examples run in order, on one connection to a server of their own.
func TestTheExamplesInTheDocs(t *testing.T) {
	names, err := fs.Glob(os.DirFS("../docs"), "*.md")
	require.NoError(t, err)
	names = slices.DeleteFunc(names, func(name string) bool { return examplesIn(readDoc(t, name)) == nil })
	require.Contains(t, names, "commands.md")
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			s := startWith(t, withAllExamples(t))
			client := s.dial()
			for _, example := range examplesIn(readDoc(t, name)) {
				delay, command, reply := cmp.Or(example[1], "0s"), example[2], example[3]
				s.playOn(client, "+ "+delay)
				if beginning, isCut := strings.CutSuffix(reply, " ..."); isCut {
					assert.Regexp(t, "^"+regexp.QuoteMeta(beginning), client.Call(wordsOf(command)...).String(), command)
				} else {
					s.playOn(client, command+" -> "+reply)
				}
			}
		})
	}
}

// Each call charges an estimate and settles lower, so the quota crosses a line in both directions.
func TestTheRecipeForQuotaNoticesTellsOnce(t *testing.T) {
	recipe := regexp.MustCompile(`> (RL.FIXED quota:acme \S+ \S+) .*\n.*\n> RL.LOG told:\S+ (.*) ID r1 (.*)`).
		FindStringSubmatch(readDoc(t, "recipes.md"))
	require.NotNil(t, recipe)
	quota, claim := recipe[1], "RL.LOG %s "+recipe[2]+" ID %s "+recipe[3]
	s := startWith(t, withAllExamples(t))

	var mu sync.Mutex
	senders := map[string][]string{} // the ids whose claims were allowed, by notice
	for range 2 {
		var workers sync.WaitGroup
		for worker := range 8 {
			client := s.dial()
			sendTwice := func(command string) string { // as if the first reply were lost
				client.Do(command)
				return client.Do(command)
			}
			workers.Go(func() {
				for call := range 8 {
					id := fmt.Sprintf("r%d-%d", worker, call)
					reply := sendTwice(quota + " 50 ID " + id)
					if strings.HasPrefix(reply, "1 ") {
						reply = sendTwice(quota + " 40 SETTLE " + id)
					}
					for _, notice := range noticesDue(t, reply, time.UnixMicro(s.clock.Now())) {
						if strings.HasPrefix(sendTwice(fmt.Sprintf(claim, notice, id)), "1 ") {
							mu.Lock()
							senders[notice] = append(senders[notice], id)
							mu.Unlock()
						}
					}
				}
			})
		}
		workers.Wait()
		s.clock.Advance(20 * 24 * time.Hour)
	}

	assert.Len(t, senders, 4)
	for _, notice := range []string{"80:1000:2027-02", "100:1000:2027-02", "80:1000:2027-03", "100:1000:2027-03"} {
		assert.Len(t, senders["told:acme:"+notice+"-01T00:00"], 1, notice)
	}
}

// noticesDue returns the keys that the recipe claims after this reply.
func noticesDue(t *testing.T, reply string, now time.Time) []string {
	var allowed, limit, remaining, waitMs, resetMs int64
	_, err := fmt.Sscan(reply, &allowed, &limit, &remaining, &waitMs, &resetMs)
	assert.NoError(t, err, reply)
	end := now.Add(time.Duration(resetMs) * time.Millisecond).Round(time.Minute).UTC()
	suffix := ":" + strconv.FormatInt(limit, 10) + ":" + end.Format("2006-01-02T15:04")
	switch {
	case remaining > limit/5 || resetMs == 0:
		return nil
	case remaining == 0 || allowed == 0:
		return []string{"told:acme:80" + suffix, "told:acme:100" + suffix}
	default:
		return []string{"told:acme:80" + suffix}
	}
}

func TestThePoliciesInTheReferenceLoadWithoutWarnings(t *testing.T) {
	var snippets []string
	for _, name := range []string{"commands.md", "policies.md", "quotas.md", "algorithms.md", "compatibility.md", "go-client.md", "dashboard.md"} {
		snippets = append(snippets, codeBlocks(readDoc(t, name), "yaml")...)
	}
	require.NotEmpty(t, snippets)
	for _, snippet := range snippets {
		set, err := policy.Parse("snippet", []byte(snippet))
		require.NoError(t, err, snippet)
		assert.Empty(t, set.Warnings(), snippet)
	}
}

func TestEachOfOurCommandsHasAllPartsInTheReference(t *testing.T) {
	sections := map[string]string{}
	for _, section := range regexp.MustCompile(`(?m)^#{2,3} `).Split(readDoc(t, "commands.md"), -1) {
		heading, body, _ := strings.Cut(section, "\n")
		sections[heading] = body
	}
	ours := slices.DeleteFunc(topLevel(declaredCommands(start(t).dial())), func(cmd declared) bool {
		return !strings.HasPrefix(cmd.name, "rl.") && cmd.name != "cl.throttle"
	})
	require.NotEmpty(t, ours)
	for _, cmd := range ours {
		name := regexp.QuoteMeta(cmd.title())
		syntax, text, example := "^\n```\n"+name+`\b.*`+"\n```\n", `\n\S.*\n`, "\n```\n(.*\n)?> "+name+`\b`
		assert.Regexp(t, "(?s)"+syntax+text+example, sections[cmd.title()],
			"commands.md needs a section %q with syntax, what it does and an example", "### "+cmd.title())
	}
}

func TestEachScriptInTheDocsDecidesAsItsCommandDoes(t *testing.T) {
	pairs := regexp.MustCompile("(?s)```lua\n(-- EVAL script ([^\n]*).*?)```\n\nbecomes `(.*?)`").FindAllStringSubmatch(readDoc(t, "migrating.md"), -1)
	require.Len(t, pairs, 4)
	for _, pair := range pairs {
		s, random := start(t, unhurried), rand.New(rand.NewPCG(1, 2))
		old, migrated := s.dial(), s.dial()
		migrated.Do("SELECT 1")
		outcomes := map[string]int{}
		for i := range 400 {
			s.clock.Advance(time.Duration(random.IntN(20)) * time.Second / 2)
			allowed := old.Call(append([]string{"EVAL", pair[1]}, strings.Fields(pair[2])...)...).Text
			require.Equal(t, allowed, migrated.Do(pair[3])[:1], "call %d of %s", i, pair[3])
			outcomes[allowed]++
		}
		assert.Len(t, outcomes, 2, pair[3])
	}
}

func TestEveryCommandIsDocumented(t *testing.T) {
	pages := readDoc(t, "commands.md") + readDoc(t, "compatibility.md") + readDoc(t, "operations.md") + readDoc(t, "security.md") + readDoc(t, "policies.md") + readDoc(t, "plans.md") + readDoc(t, "cluster.md") + readDoc(t, "dashboard.md")
	for _, cmd := range topLevel(declaredCommands(start(t).dial())) {
		assert.True(t, regexp.MustCompile(`\b`+regexp.QuoteMeta(cmd.title())+`\b`).MatchString(pages), cmd.name)
	}
}
