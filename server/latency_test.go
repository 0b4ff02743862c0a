package server

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// latency returns the value of one of the histogram's series, such as count{protocol="resp"}.
func (s *testServer) latency(series string) string {
	pattern := regexp.MustCompile(`\nrlserver_decision_duration_seconds_` + regexp.QuoteMeta(series) + ` (\S+)`)
	match := pattern.FindStringSubmatch(s.get("/metrics").body)
	require.NotNil(s.t, match, series)
	return match[1]
}

func TestEveryCallIsTimedOnceWhereItArrives(t *testing.T) {
	nodes := startCluster(t, 2, func(_ int, c *Config) { withExamplePolicies(t)(c) })
	s, client := nodes[0], nodes[0].dial()
	client.Repeat(3000, "RL.TOKEN k%d 5 1")
	client.Repeat(100, "EVAL return(1) 1 k%d")
	s.playOn(client, `
		PING -> PONG
		RL.TOKEN k five 1 -> ERR
		MULTI -> OK
		RL.TOKEN k 5 1 -> QUEUED
		RL.TOKEN k 5 1 -> QUEUED
		EXEC -> 1 5 4 ...`)
	for _, node := range nodes {
		s.request("POST", "/v1/check/api?subject="+tagOn(node))
		s.get("/v1/auth/api")
	}
	assert.Equal(t, "3102", s.latency(`count{protocol="resp"}`))
	assert.Equal(t, "4", s.latency(`count{protocol="http"}`))
	assert.Equal(t, "0", nodes[1].latency(`count{protocol="resp"}`))
	assert.Equal(t, "0", nodes[1].latency(`count{protocol="http"}`))
}

func TestLatencyHasTheWaitForACommit(t *testing.T) {
	s := startWith(t, func(c *Config) { c.HTTP, c.Dir = listen(t), t.TempDir() }, withSlowDisk)
	client, resume := s.dial(), s.stallDisk()
	client.Send("RL.FIXED k 5 1h DURABLE\r\n")
	s.await("the spend", func() bool { return s.keyCount() == 1 })
	s.clock.Advance(30 * time.Millisecond)
	resume()
	assert.Regexp(t, "^1 5 4 ", client.Receive().String())
	assert.Equal(t, "0", s.latency(`bucket{protocol="resp",le="0.025"}`))
	assert.Equal(t, "1", s.latency(`bucket{protocol="resp",le="0.05"}`))
	assert.Equal(t, "0.03", s.latency(`sum{protocol="resp"}`))
}

func TestLatencyLeavesOutAWaitThatWasAskedFor(t *testing.T) {
	s := startWith(t, func(c *Config) { c.HTTP = listen(t) })
	held := s.dial()
	held.Send(strings.Repeat(blockingCall, 2) + "RL.LOG after 1 1\r\n")
	s.await("the wait", func() bool { return s.commands.Stats().Blocked == 1 })
	s.clock.Advance(200 * time.Millisecond)
	for range 3 {
		assert.Regexp(t, "^1 ", held.Receive().String())
	}
	assert.Equal(t, "3", s.latency(`count{protocol="resp"}`))
	assert.Equal(t, "0", s.latency(`sum{protocol="resp"}`))
}
