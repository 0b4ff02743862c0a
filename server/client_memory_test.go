package server

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/testing/resptest"
)

func TestAllThatClientsMakeTheServerHoldSharesOneBudget(t *testing.T) {
	name := strings.Repeat("x", 4000)
	for kind, hoard := range map[string]struct{ first, each, last string }{
		"transactions":  {"MULTI", "GET %d" + name, "DISCARD"},
		"watches":       {"PING", "WATCH %d" + name, "UNWATCH"},
		"subscriptions": {"PING", "SUBSCRIBE %d" + name, "QUIT"},
	} {
		t.Run(kind, func(t *testing.T) {
			s := startWith(t, func(c *Config) { withUsers(t)(c); c.MaxReplyMemory = 8 << 20 })
			var hoarders []*resptest.Client
			for i := range 3 {
				hoarder := s.dialAs("write")
				hoarder.Do(hoard.first)
				refusals := hoarder.Repeat(400, hoard.each)["OOM"]
				require.Equal(t, i == 2, refusals > 0, i)
				hoarders = append(hoarders, hoarder)
			}
			assert.Equal(t, "1 1", transact(s.dialAs("write"), []string{"INCR", "n"}, []string{"EXPIRE", "n", "5"}).String())
			assert.Len(t, transact(s.dialAs("admin"), slices.Repeat([][]string{{"GET", name}}, 100)...).Items, 100, "another user has a part of its own")
			hoarders[0].Do(hoard.last)
			require.NoError(t, hoarders[1].Close())
			require.NoError(t, hoarders[2].Close())
			s.await("the memory", func() bool { return s.commands.ClientMemory.Used() == 0 })
		})
	}
}

func TestUnfinishedCommandsAndScriptsShareThatBudgetToo(t *testing.T) {
	s := startWith(t, func(c *Config) { c.MaxReplyMemory = 4 << 20 })
	hoarder, refused := s.dial(), s.dial()
	hoarder.Do("MULTI")
	require.Equal(t, map[string]int{"QUEUED": 500}, hoarder.Repeat(500, "GET %d"+strings.Repeat("x", 4000)))
	refused.Send(resptest.Encode("MGET", strings.Repeat("x", 1<<20), strings.Repeat("x", 1<<20), "k"))
	assert.Regexp(t, `^-OOM .*--max-reply-memory`, refused.Rest())

	const hoards = "local t = {} for i = 1, 3000 do t[i] = string.rep('x', 1000) end return #t"
	client := s.dial()
	assert.Contains(t, client.Call("EVAL", hoards, "0").Text, "--max-reply-memory")
	hoarder.Do("DISCARD")
	s.await("the memory", func() bool { return s.commands.ClientMemory.Used() == 0 })
	assert.Equal(t, "3000", client.Call("EVAL", hoards, "0").Text)
}
