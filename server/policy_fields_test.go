package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachLimitIsChargedItsOwnUnit(t *testing.T) {
	startWithPolicies(t, `p: {limits: {calls: log 3 1m, tokens: {rule: log 5000 1h, unit: tokens}}, exempt: [e]}`).play(`
		RL.CHECK a p UNIT tokens 100 -> 1 3 2 0 60000 1
		RL.CHECK a p UNIT tokens 4000 ID r -> 1 5000 900 0 3600000 2
		RL.CHECK a p UNIT tokens 4000 ID r -> 1 5000 900 0 3600000 2
		RL.CHECK a p UNIT tokens 4001 ID r -> ERR another call
		RL.CHECK a p UNIT tokens 901 -> 0 5000 900 3600000 3600000 2
		RL.CHECK a p UNIT tokens 1000 SETTLE r -> 1 3 1 0 60000 1
		RL.CHECK a p 0 UNIT tokens 3000 -> 1 5000 900 0 3600000 2
		RL.CHECK a p 0 SETTLE r -> 1 3 2 0 60000 1
		RL.CHECK a p 0 UNIT tokens 1901 PEEK -> 0 5000 1900 3600000 3600000 2
		RL.CHECK a p 0 -> 1 3 2 0 60000 1
		RL.CHECK a p -> ERR the limit 'tokens' needs UNIT tokens
		RL.CHECK e p -> ERR needs UNIT tokens
		RL.CHECK a p UNIT token 1 -> ERR unknown unit 'token': the policy 'p' has tokens
		RL.CHECK a p UNIT tokens 1 UNIT tokens 2 -> ERR given twice
		RL.CHECK a p UNIT tokens 0.5 -> ERR invalid amount of tokens '0.5'
		RL.CHECK a p UNIT tokens -1 -> ERR invalid amount of tokens
		RL.CHECK a p UNIT tokens -> ERR a name and a value
		RL.CHECK a p UNIT tokens 1 PER key k -> ERR unknown PER 'key': the policy 'p' has none
		RL.CHECK a p UNIT tokens 1 PLAN pro -> ERR unknown plan 'pro'
		RL.TOKEN k 1 1 UNIT tokens 1 -> ERR`)
}

func TestALimitForEachValueWithinASubject(t *testing.T) {
	s := startWithPolicies(t, `{p: {limits: {key: {rule: log 2 1m, per: key}, all: log 5 1m}}, only: {limits: {key: {rule: fixed 1 1h, per: key}}}}`)
	s.play(`
		RL.CHECK a p 2 PER key k1 ID r -> 1 2 0 0 60000 1
		RL.CHECK a p 2 PER key k2 ID r -> ERR another call
		RL.CHECK a p 1 PER key k2 SETTLE r -> ERR another call
		RL.CHECK a p 0 SETTLE r -> ERR needs PER key
		RL.CHECK a p PER key k1 -> 0 2 0 60000 60000 1
		RL.CHECK b p PER key k1 -> 1 2 1 0 60000 1
		RL.CHECK a p 2 PER key k2 -> 1 2 0 0 60000 1
		RL.CHECK a p 2 PER key k3 -> 0 5 1 60000 60000 2
		RL.CHECK a p -> ERR the limit 'key' needs PER key
		RL.CHECK a p 0 -> 1 5 1 0 60000 2
		RL.CHECK y:z only PER key x -> 1 1 0 0 3600000 1
		RL.CHECK z only PER key x:y -> 1 1 0 0 3600000 1

		RL.RESET a p PER key k1 -> 1
		RL.CHECK a p PER key k2 -> 0 2 0 60000 60000 1
		RL.CHECK a p PER key k1 -> 1 5 0 0 60000 2
		RL.RESET a p -> 1
		RL.RESET a p -> 0
		RL.CHECK a p 2 PER key k2 -> 1 2 0 0 60000 1
		RL.CHECK a p PER key k2 PEEK -> 0 2 0 60000 60000 1
		RL.RESET z only -> 1
		MULTI -> OK
		RL.CHECK z only PER key x:y -> QUEUED
		RL.CHECK z only 0 -> QUEUED
		RL.RESET z only -> QUEUED
		EVAL return(redis.call('rl.check','z','only','PER','key','x:y')) 0 -> QUEUED
		EXEC -> 1 1 0 0 3600000 1 1 1 1 0 0 1 1 1 1 0 0 3600000 1
		RL.CHECK t only PER key k AT 5000 -> 1 1 0 0 3595000 1
		RL.RESET t only -> 1
		RL.CHECK t only PER key k AT 5000 -> 1 1 0 0 3595000 1
		RL.CHECK t only PER key k AT 5000 -> 0 1 0 3595000 3595000 1
		+ 2h
		DBSIZE -> 0`)
}

func TestCallsInFlight(t *testing.T) {
	startWithPolicies(t, `p: {limits: {streams: concurrent 2 1h, calls: log 6 1d}}`).play(`
		RL.CHECK a p -> ERR the limit 'streams' needs an ID
		RL.CHECK a p ID r1 -> 1 2 1 0 3600000 1
		RL.CHECK a p ID r1 -> 1 2 1 0 3600000 1
		RL.CHECK a p 9 ID big -> 0 6 5 -1 86400000 2
		+ 30m
		RL.CHECK a p ID r2 -> 1 2 0 0 3600000 1
		RL.CHECK a p ID r3 -> 0 2 0 1800000 3600000 1
		RL.CHECK a p PEEK -> 0 2 0 1800000 3600000 1
		RL.CHECK a p 0 -> 1 2 0 0 3600000 1
		RL.CHECK a p FORCE ID forced -> 1 2 0 0 3600000 1
		# An id is remembered for as long as it may hold a place.
		RL.CHECK a p SETTLE r1 -> 1 2 1 0 3600000 1
		RL.CHECK a p SETTLE r1 -> 1 2 1 0 3600000 1
		RL.CHECK a p ID r1 -> 1 2 1 0 1800000 1
		RL.CHECK a p REFUND 0 -> 1 6 4 0 86400000 2
		RL.CHECK a p ID r3 -> 1 2 0 0 3600000 1
		RL.CHECK a p 0 SETTLE r3 -> 1 2 1 0 3600000 1
		+ 1h
		RL.CHECK a p ID r4 -> 1 2 1 0 3600000 1
		EVAL return(redis.call('rl.check','a','p','SETTLE','r4')) 0 -> 1 2 2 0 0 1`)
}

func TestADurableLimitAndTermsNeedADirectory(t *testing.T) {
	file := writeFile(t, `p: {limits: {calls: log 3 1m, quota: {rule: fixed 9 month, unit: u, durable: true}}}`)
	startWith(t, func(c *Config) { c.PoliciesFile = file }).play(`
		RL.CHECK a p UNIT u 1 -> ERR --dir
		RL.CHECK a p UNIT u 0 -> 1 3 2 0 60000 1
		RL.CHECK a p UNIT u 1 PEEK -> 1 3 2 0 60000 1
		RL.ASSIGN a p CYCLE 3 -> ERR --dir
		RL.GRANT a p quota 5 -> ERR --dir
		RL.UNASSIGN a p -> 0`)
}

func TestBansGrowLonger(t *testing.T) {
	startWithPolicies(t, `p: {limits: {l: log 0 1s}, ban: [1m, 15m, 1h]}`).play(`
		RL.POLICIES p -> limits l log 0 1s ban_ms 60000 shadow 0 bans_ms 60000 900000 3600000
		RL.CHECK a p -> 0 0 0 -1 60000 0
		+ 59s
		RL.CHECK a p -> 0 0 0 -1 1000 0
		+ 1s
		RL.CHECK a p 0 -> 1 0 0 0 0 1
		RL.CHECK a p PEEK -> 0 0 0 -1 0 1
		RL.CHECK a p -> 0 0 0 -1 900000 0
		+ 14m
		RL.CHECK a p 0 -> 0 0 0 60000 60000 0
		+ 1m
		RL.CHECK a p -> 0 0 0 -1 3600000 0
		+ 24h59m
		RL.CHECK a p -> 0 0 0 -1 3600000 0
		+ 25h
		DBSIZE -> 0
		RL.CHECK a p -> 0 0 0 -1 60000 0
		+ 1m
		RL.RESET a p -> 1
		RL.CHECK a p -> 0 0 0 -1 60000 0`)
}

func TestAddresses(t *testing.T) {
	s := startWithPolicies(t, `
p:
  limits: {l: log 1 1m, m: log 90 1m}
  anonymous: {l: log 2 1m, m: log 9 1m}
  exempt: [198.51.100.0/24, "2001:db8:5::1"]
  overrides: {"*": {l: log 3 1m}, 10.1.0.0/16: {l: log 50 1m}, 10.0.0.0/8: {l: log 4 1m}, "::ffff:192.0.2.128/121": {l: log 5 1m}}
login: {limits: {l: log 0 1m}, ban: 1h}`)
	s.play(`
		RL.CHECK 198.51.100.7 p ANONYMOUS -> 1 1 1 0 0 0
		RL.CHECK [2001:DB8:5::1]:443 p ANONYMOUS -> 1 1 1 0 0 0
		RL.CHECK 64:ff9b::198.51.100.1 p ANONYMOUS -> 1 1 1 0 0 0
		RL.CHECK 198.51.101.7 p ANONYMOUS -> 1 2 1 0 60000 1
		RL.CHECK 198.51.100.7 p -> 1 3 2 0 60000 1
		RL.CHECK 10.1.2.3 p ANONYMOUS -> 1 9 8 0 60000 2
		RL.CHECK 10.2.2.3 p ANONYMOUS -> 1 4 3 0 60000 1
		RL.CHECK 192.0.2.200 p ANONYMOUS -> 1 5 4 0 60000 1

		RL.CHECK 192.0.2.1:80 p ANONYMOUS -> 1 2 1 0 60000 1
		RL.CHECK 64:ff9b::192.0.2.2 p ANONYMOUS -> 1 2 1 0 60000 1
		RL.CHECK 64:ff9b::192.0.2.1 p ANONYMOUS -> 1 2 0 0 60000 1
		RL.CHECK ::ffff:192.0.2.1 p ANONYMOUS -> 0 2 0 60000 60000 1
		RL.ASSIGN 192.0.2.1:1 p LIMIT l "log 3 1m" ANONYMOUS -> OK
		RL.CHECK 192.0.2.1 p ANONYMOUS -> 1 3 0 0 60000 1
		RL.CHECK 192.0.2.1 p -> 1 3 2 0 60000 1
		RL.RESET 192.0.2.1 p ANONYMOUS -> 1
		RL.CHECK 192.0.2.1 p -> 1 3 1 0 60000 1

		RL.CHECK 2001:db8:1:2::/64 login ANONYMOUS -> 0 0 0 -1 3600000 0
		RL.INSPECT 2001:db8:1:2::9 login ANONYMOUS -> exempt 0 ban_ms 3600000 limits name l rule log 0 1m limit 0 remaining 0 reset_ms 0
		RL.RESET 2001:db8:1:2::9 login -> 0
		RL.RESET 2001:db8:1:2::9 login ANONYMOUS -> 1`)
	assert.Equal(t, 429, s.request("POST", "/v1/check/login?subject=2001:db8:1:2::9&anonymous=true").StatusCode)
	s.play("RL.RESET 2001:db8:1:2::/64 login -> 1")
}
