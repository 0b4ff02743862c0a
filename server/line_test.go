package server

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

const linePolicies = `
provider:
  limits:
    requests: log 3 1m
    tokens: {rule: log 1000 1m, unit: tokens}
    streams: concurrent 2 2m
  plans: {big: {requests: log 30 1m, tokens: log 9000 1m}}
  ban: 1h
one: {limits: {l: log 1 1h}}
keyed: {limits: {all: log 9 1m, each: {rule: log 1 1m, per: key}}}
billed: {limits: {m: {rule: fixed 100 month, durable: true}}}
watched: {limits: {l: log 1 1h}, shadow: true}`

func (s *testServer) awaitWaiting(n int64) {
	s.t.Helper()
	s.await("the line's length", func() bool { return s.engine.Waiting() == n })
}

// block sends a call whose reply is held, and returns once it is the nth in line at the owner.
func (s *testServer) block(command string, owner *testServer, n int64) *resptest.Client {
	client := s.dial()
	client.Send(resptest.Encode(strings.Fields(command)...))
	owner.awaitWaiting(n)
	return client
}

func TestACallKeepsItsPlaceAndCollectsItsTurn(t *testing.T) {
	startWithPolicies(t, linePolicies).play(`
		RL.CHECK a provider UNIT tokens 900 ID first QUEUE 1h -> 1 1000 100 0 60000 2
		RL.CHECK a provider UNIT tokens 800 ID large QUEUE 1h -> 0 1000 100 1000 60000 2
		RL.CHECK a provider UNIT tokens 10 ID small QUEUE 1h -> 0 ...
		RL.CHECK a provider UNIT tokens 10 ID plain -> 0 2 0 60000 120000 0
		RL.CHECK a provider UNIT tokens 1001 ID never QUEUE 1h -> 0 1000 100 -1 60000 2
		RL.CHECK a provider UNIT tokens 10 ID urgent PRIORITY 4 -> 1 ...
		RL.CHECK a provider 0 SETTLE urgent -> 1 ...
		RL.CHECK a provider UNIT tokens 200 SETTLE first -> 1 ...
		RL.CHECK a provider UNIT tokens 800 ID large -> 1 1000 0 0 60000 2
		RL.CHECK a provider UNIT tokens 10 ID small QUEUE 1h -> 0 ...
		+ 59s
		RL.CHECK a provider UNIT tokens 10 ID small QUEUE 1h -> 0 1000 0 1000 1000 2
		+ 1s
		RL.CHECK a provider UNIT tokens 10 ID small QUEUE 1h -> 1 ...
		+ 5s
		RL.CHECK a provider 0 -> 1 3 2 ...`)
}

func TestWaysOutOfALine(t *testing.T) {
	s := startWithPolicies(t, linePolicies)
	s.play(`
		RL.CHECK a one ID first -> 1 ...
		RL.CHECK a one ID leaves QUEUE 1h -> 0 ...
		RL.CHECK a one ID brief QUEUE 1s -> 0 ...
		RL.CHECK a one ID impatient QUEUE 1h -> 0 ...
		RL.CHECK a one ID absent QUEUE 1h -> 0 ...
		RL.CHECK a one ID last QUEUE 1h -> 0 ...
		+ 1.5s
		RL.CHECK a one 0 SETTLE leaves -> 1 ...
		RL.CHECK a one ID impatient QUEUE 0 -> 0 1 0 3598500 3598500 1
		RL.INSPECT a one -> exempt 0 ban_ms 0 limits name l rule log 1 1h limit 1 remaining 0 reset_ms 3598500 waiting 2 longest_ms 1500 paused_ms 0
		RL.CHECK a one 0 SETTLE first -> 1 ...
		RL.CHECK a one ID last QUEUE 1h -> 0 ...
		+ 2s
		RL.CHECK a one ID last QUEUE 1h -> 1 1 0 0 3600000 1
		RL.CHECK a one ID absent -> 0 ...`)
	page := s.get("/metrics").body
	for _, line := range []string{
		`waits_total{outcome="turn"} 2`, `waits_total{outcome="timeout"} 2`, `waits_total{outcome="left"} 1`, `waits_total{outcome="uncollected"} 1`,
		`waiting_calls 0`, `wait_duration_seconds_sum 5`, `decisions_total{algorithm="log",outcome="allowed"} 3`, `decisions_total{algorithm="log",outcome="denied"} 2`,
	} {
		assert.Contains(t, page, "\nrlserver_"+line+"\n")
	}
	assert.Zero(t, s.engine.LineMemory.Used())
}

func TestWhateverMakesRoomWakesALine(t *testing.T) {
	const check, all = "RL.CHECK a billed 100", "RL.ALL own LOG 9 1h AND shared LOG 1 1h"
	for _, c := range []struct{ spend, waits, makesRoom string }{
		{check + " ID x", check, "RL.CHECK a billed 0 SETTLE x"},
		{check, check, "RL.CHECK a billed 100 REFUND 0"},
		{check, check, "RL.GRANT a billed m 100"},
		{check, check, "RL.RESET a billed"},
		{check, check, `RL.ASSIGN a billed LIMIT m "fixed 200 month"`},
		{check, check, "RL.PURGE billed a"},
		{"RL.CHECK a keyed PER key k", "RL.CHECK a keyed PER key k", "RL.RESET a keyed PER key k"},
		{"RL.ACQUIRE k 1 1h x", "RL.ACQUIRE k 1 1h y", "RL.RELEASE k x"},
		{"RL.TOKEN k 1 1/h", "RL.TOKEN k 1 1/h", "DEL k"},
		{"RL.TOKEN k 1 1/h", "RL.TOKEN k 1 1/h", "FLUSHALL"},
		{"RL.TOKEN k 1 1/h ID x", "RL.TOKEN k 1 1/h", `EVAL "return redis.call('RL.TOKEN','k',1,'1/h',0,'SETTLE','x')" 1 k`},
		{all, all, "RL.LOG shared 1 1h REFUND 0"},
	} {
		s := startWithPolicies(t, linePolicies)
		client, waits := s.dial(), c.waits+" QUEUE 1h"
		if !strings.HasPrefix(waits, "RL.ACQUIRE") {
			waits += " ID w"
		}
		s.playOn(client, c.spend+" -> 1 ...\n"+waits+" -> 0 ...")
		require.NotEqual(t, byte('-'), client.Call(wordsOf(c.makesRoom)...).Type, c.makesRoom)
		s.await("a turn after "+c.makesRoom, func() bool { return s.engine.WaitsEnded(engine.HadTurn) == 1 }) // while the clock stands still
		s.playOn(client, waits+" -> 1 ...")
		require.NoError(t, client.Close())
	}
}

func TestABlockedCall(t *testing.T) {
	s := startWith(t, func(c *Config) { c.PoliciesFile, c.HTTP = writeFile(t, linePolicies), listen(t) }, realTime)
	client := s.dial()
	s.playOn(client, `
		RL.CHECK a one ID first QUEUE 1h BLOCK -> 1 ...
		RL.CHECK a one QUEUE 20ms BLOCK -> 0 1 0 ...
		RL.CHECK a one 2 QUEUE 1h BLOCK -> 0 1 0 -1 ...
		RL.CHECK a watched 5 QUEUE 1h BLOCK -> 1 ...
		RL.LOG k 1 30ms -> 1 ...
		RL.LOG k 1 30ms QUEUE 1h BLOCK -> 1 ...`)
	assert.Equal(t, http.StatusTooManyRequests, s.request("POST", "/v1/check/one?subject=a&queue=20ms&block=true").StatusCode)

	leaver := s.block("RL.CHECK a one QUEUE 1h BLOCK PRIORITY 0", s, 1)
	overHTTP := resptest.Dial(t, s.config.HTTP.Addr().String())
	overHTTP.Send("POST /v1/check/one?subject=a&queue=1h&block=true HTTP/1.1\r\nHost: x\r\n\r\n")
	s.awaitWaiting(2)
	pipelined := s.dial()
	pipelined.Send(resptest.Encode("PING") + resptest.Encode("RL.CHECK", "a", "one", "QUEUE", "1h", "BLOCK") + resptest.Encode("ECHO", "after"))
	assert.Equal(t, "PONG", pipelined.Receive().Text, "what came before is not held")
	s.awaitWaiting(3)
	require.NoError(t, errors.Join(leaver.Close(), overHTTP.Close()))
	s.awaitWaiting(1)
	client.Do("RL.CHECK a one 0 SETTLE first")
	assert.Regexp(t, "^1 1 0 ", pipelined.Receive().String())
	assert.Equal(t, "after", pipelined.Receive().Text)

	last := s.block("RL.CHECK a one QUEUE 1h BLOCK", s, 1)
	s.beginShutdown()
	assert.Regexp(t, "^TRYAGAIN .*not been charged", last.Receive().Text)
}

func TestTurnsArePublishedToWhoeverMayCheck(t *testing.T) {
	s := startWith(t, func(c *Config) {
		c.PoliciesFile, c.UsersFile = writeFile(t, linePolicies), writeFile(t, fmt.Sprintf("default: {role: check, password: 'sha256:%x'}", sha256.Sum256([]byte("p"))))
	})
	listener, client := s.dial(), s.dial()
	s.playOn(listener, "AUTH p -> OK\nSUBSCRIBE news -> NOPERM subscribe\nSUBSCRIBE rl:turn:w -> subscribe rl:turn:w 1")
	s.playOn(client, `
		AUTH p -> OK
		RL.CHECK a one ID x QUEUE 1h NOTIFY news -> NOPERM rl:turn:
		RL.CHECK a one ID x -> 1 ...
		RL.CHECK a one ID y QUEUE 1h NOTIFY rl:turn:w -> 0 1 0 5000 3600000 1
		RL.CHECK a one 0 SETTLE x -> 1 ...
		RL.REPORT a one PAUSE 1m -> OK
		RL.CHECK a one ID y -> 1 ...`)
	assert.Equal(t, "message rl:turn:w y", listener.Receive().String())
}

func TestALineAndLimitsPerValueOrLeases(t *testing.T) {
	startWithPolicies(t, linePolicies).play(`
		RL.CHECK a keyed PER key k1 -> 1 ...
		RL.CHECK a keyed PER key k1 ID held QUEUE 1h -> 0 ...
		RL.CHECK a keyed PER key k2 -> 1 ...
		RL.ACQUIRE k 1 1m x -> 1 ...
		RL.ACQUIRE k 1 1m y QUEUE 1h -> 0 1 0 1000 60000
		RL.ACQUIRE k 1 1m z QUEUE 1h -> 0 ...
		RL.ACQUIRE k 1 1m x -> 1 ...
		RL.RELEASE k y -> 0
		RL.RELEASE k x -> 1
		RL.ACQUIRE k 1 1m other -> 0 ...
		+ 2s
		RL.ACQUIRE k 1 1m other -> 1 ...
		+ 58s
		RL.CHECK a keyed PER key k1 -> 0 ...
		RL.CHECK a keyed PER key k1 ID held -> 1 ...`)
}

func TestAReportOnlyTightens(t *testing.T) {
	s := startWithPolicies(t, linePolicies)
	s.play(`
		RL.REPORT a provider LEFT tokens 400 LEFT requests 99 -> OK
		RL.REPORT a provider LEFT tokens 900 -> OK
		RL.CHECK a provider UNIT tokens 401 PEEK -> 0 1000 400 60000 60000 2
		RL.REPORT a provider PAUSE 10s -> OK
		RL.REPORT a provider PAUSE 1s -> OK
		RL.CHECK a provider UNIT tokens 1 ID plain PRIORITY 0 -> 0 2 0 10000 10000 0
		RL.CHECK a provider UNIT tokens 401 PEEK -> 0 1000 0 60000 60000 0
		RL.CHECK a provider UNIT tokens 300 ID x QUEUE 1m -> 0 ...
		RL.CHECK a provider UNIT tokens 300 ID y QUEUE 1m -> 0 ...
		+ 10s
		RL.CHECK a provider UNIT tokens 300 ID y QUEUE 1m -> 0 ...
		RL.CHECK a provider UNIT tokens 300 ID x QUEUE 1m -> 1 ...
		RL.CHECK a billed 10 -> 1 100 90 ...
		RL.REPORT a billed LEFT m 30 -> OK
		RL.CHECK a billed 5 -> 1 100 25 ...
		RL.REPORT a keyed LEFT each 0 PER key k -> OK
		RL.CHECK a keyed PER key k -> 0 ...
		RL.REPORT a keyed LEFT each 0 -> ERR needs PER key
		RL.REPORT a provider LEFT streams 1 -> ERR concurrent
		RL.REPORT a provider LEFT token 1 -> ERR tokens
		RL.REPORT a provider PAUSE 8d -> ERR at most 7d
		RL.REPORT a provider PLAN big -> ERR nothing is reported`)
	assert.Regexp(t, `\na,\S+,15,100\n`, strings.ReplaceAll(s.get("/v1/usage/billed?limit=m").body, "\r", ""))
	assert.Equal(t, http.StatusOK, s.request("POST", "/v1/report/one?subject=b&pause=5&left[l]=0").StatusCode)
	assert.Contains(t, s.get("/v1/inspect/one?subject=b").body, `"line":{"waiting":0,"longest_ms":0,"paused_ms":5000}`)
	s.play("RL.REPORT c one PAUSE 5 -> OK")
	denial := s.request("POST", "/v1/check/one?subject=c")
	assert.Equal(t, http.StatusTooManyRequests, denial.StatusCode)
	for name, want := range map[string]string{
		"RateLimit-Remaining": "0", "RateLimit-Reset": "5", "Retry-After": "5", "RateLimit": `"one";r=0;t=5;a=0;w=5`,
	} {
		assert.Equal(t, want, denial.Header.Get(name), name)
	}
}

func TestARepeatInLineMustBeTheSameCall(t *testing.T) {
	s := startWithPolicies(t, linePolicies)
	s.play(`
		RL.CHECK a provider UNIT tokens 1000 QUEUE 1s BLOCK -> ERR needs an ID
		RL.CHECK a provider UNIT tokens 1000 ID x -> 1 ...
		RL.CHECK a provider UNIT tokens 5 ID y QUEUE 1s -> 0 1000 0 500 60000 2
		RL.CHECK a provider UNIT tokens 6 ID y QUEUE 1s -> ERR used for another call
		RL.CHECK a provider UNIT tokens 0 SETTLE y -> ERR still in line`)
	blocked := s.block("RL.CHECK a provider UNIT tokens 5 ID z QUEUE 1h BLOCK VERBOSE", s, 2)
	s.play("RL.CHECK a provider 0 SETTLE z -> 1 ...")
	assert.Regexp(t, "^allowed 0 ", blocked.Receive().String())
}

func TestBadOptionsOfALineNameTheirCause(t *testing.T) {
	s := startWith(t, func(c *Config) { c.MaxReplyMemory = 1 << 20 })
	s.play(`
		RL.LOG k 1 1h QUEUE 1s -> ERR needs BLOCK, or an ID
		RL.LOG k 1 1h QUEUE 61m BLOCK -> ERR at most 1h
		RL.LOG k 1 1h QUEUE 1s BLOCK PRIORITY 10 -> ERR to 9
		RL.LOG k 1 1h QUEUE 1s BLOCK WEIGHT 0 -> ERR 1 to 1000
		RL.LOG k 1 1h QUEUE 1s BLOCK NOTIFY c -> ERR BLOCK does not go with NOTIFY
		RL.LOG k 1 1h SHARE s -> ERR SHARE goes only with QUEUE
		RL.LOG k 1 1h QUEUE 1s ID x FORCE -> ERR QUEUE does not go with FORCE
		RL.LOG k 1 1h QUEUE 1s ID x KEEP 1s -> ERR KEEP of at least 3s
		RL.TOKEN k 1 1 QUEUE 1s BLOCK MAXWAIT 1s -> ERR QUEUE does not go with MAXWAIT
		EVAL "return redis.call('RL.LOG','k',1,'1h','QUEUE',1,'ID','x')" 1 k -> ERR does not work inside a script`)
	answers := s.dial().Repeat(2000, "RL.LOG k 1 1h QUEUE 1h ID %d")
	assert.Greater(t, answers["0"], 900)
	assert.Equal(t, 2000, answers["1"]+answers["0"]+answers["OOM"])
	assert.Greater(t, answers["OOM"], 900)
}

func TestALineInACluster(t *testing.T) {
	nodes := startCluster(t, 3, func(_ int, c *Config) { c.PoliciesFile, c.HTTP = writeFile(t, linePolicies), listen(t) })
	client := nodes[0].dial()
	nodes[0].await("the policies", func() bool { return client.Do("RL.REPORT a one PAUSE 0") == "OK" })
	nodes[0].playOn(client, "RL.CHECK a one ID 0 -> 1 ...\nRL.CHECK a one ID probe QUEUE 1h -> 0 ...")
	owner := nodes[slices.IndexFunc(nodes, func(n *testServer) bool { return n.engine.Waiting() == 1 })]
	others := slices.DeleteFunc(slices.Clone(nodes), func(n *testServer) bool { return n == owner })
	client = others[0].dial()
	client.Do("RL.CHECK a one 0 SETTLE probe")

	var waiters []*resptest.Client
	for i := range 60 { // more than a slot has links
		waiters = append(waiters, nodes[i%3].block(fmt.Sprint("RL.CHECK a one QUEUE 1h BLOCK ID ", i+1), owner, int64(i+1)))
	}
	require.NoError(t, others[1].block("RL.CHECK a one QUEUE 1h BLOCK PRIORITY 0", owner, 61).Close())
	owner.awaitWaiting(60)
	for i, waiter := range waiters {
		client.Do(fmt.Sprint("RL.CHECK a one 0 SETTLE ", i))
		require.Regexp(t, "^1 1 0 ", waiter.Receive().String(), i)
	}

	overHTTP := make(chan int)
	go func() {
		overHTTP <- others[1].request("POST", "/v1/check/one?subject=a&queue=1h&block=true&id=61").StatusCode
	}()
	owner.awaitWaiting(1)
	waiter := others[0].block("RL.CHECK a one QUEUE 1h BLOCK PRIORITY 9", owner, 2)
	others[0].playOn(client, "RL.REPORT a keyed PAUSE 1h -> OK")
	owner.shutDown()
	others[0].await("the line to form at the new owner", func() bool { return others[0].engine.Waiting()+others[1].engine.Waiting() == 2 })
	others[0].playOn(client, "RL.CHECK a keyed PER key k -> 0 ...") // the pause has moved too
	client.Do("RL.CHECK a one 0 SETTLE 60")
	assert.Equal(t, http.StatusOK, <-overHTTP)
	client.Do("RL.CHECK a one 0 SETTLE 61")
	assert.Regexp(t, "^1 1 0 ", waiter.Receive().String())
}
