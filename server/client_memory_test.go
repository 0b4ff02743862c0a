package server

import (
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
			s := startWith(t, func(c *Config) { c.MaxReplyMemory = 4 << 20 })
			var hoarders []*resptest.Client
			for i := range 3 {
				hoarder := s.dial()
				hoarder.Do(hoard.first)
				refusals := hoarder.Repeat(400, hoard.each)["OOM"]
				require.Equal(t, i == 2, refusals > 0, i)
				hoarders = append(hoarders, hoarder)
			}
			client := s.dial()
			assert.Equal(t, "1 1", transact(client, []string{"INCR", "n"}, []string{"EXPIRE", "n", "5"}).String())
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
	require.Equal(t, map[string]int{"QUEUED": 1000}, hoarder.Repeat(1000, "GET %d"+strings.Repeat("x", 4000)))
	refused.Send("*2\r\n$4\r\nECHO\r\n$1000000\r\n" + strings.Repeat("x", 900_000))
	assert.Regexp(t, `^-OOM .*--max-reply-memory`, refused.Rest())

	const hoards = "local t = {} for i = 1, 2000 do t[i] = string.rep('x', 1000) end return #t"
	client := s.dial()
	assert.Contains(t, client.Call("EVAL", hoards, "0").Text, "--max-reply-memory")
	hoarder.Do("DISCARD")
	s.await("the memory", func() bool { return s.commands.ClientMemory.Used() == 0 })
	assert.Equal(t, "2000", client.Call("EVAL", hoards, "0").Text)
}
