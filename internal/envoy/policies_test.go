package envoy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
)

const (
	policyRules = twoAMinute + `
- {key: a, policy: a}
- {key: b, policy: b}
- {key: login, policy: login}
- {key: trial, policy: trial}
- {key: served, policy: {name: a, force: true}}
- {key: missing, policy: missing}`
	policies = `
a: {limits: {burst: token 3 1/m, hourly: log 5 1h}}
b: {limits: {l: log 1 90s}}
login: {limits: {l: log 1 1m}, ban: 1h}
trial: {limits: {l: log 1 1m}, shadow: true}`
)

func startWithPolicies(t *testing.T) *offline {
	return startOffline(t, Options{Dir: rulesDir(t, policyRules)}, policies)
}

func TestADeniedRequestSpendsNothingFromPolicies(t *testing.T) {
	s := startWithPolicies(t)
	s.play(`
		a=x b=x -> OK 2 0
		a=x b=x -> OVER_LIMIT 2 over
		b=x a=x -> OVER_LIMIT over 2
		a=x u=x#3 -> OVER_LIMIT 2 over
		u=y b=x -> OVER_LIMIT 1 over
		a=x#0 -> OK 2`)
	assert.Equal(t, [3]int64{4, 4, 0}, s.verdicts(), "neither a look ahead nor a cancellation is a decision")
	s.play(`
		a=x a=x a=x -> OVER_LIMIT 2 2 over
		a=x#2 -> OK 0
		+ 1h
		a=y#3 -> OK 0
		+ 3m
		a=y a=y#2 -> OVER_LIMIT 2 over
		a=y a=y -> OK 1 0`)
}

func TestWhatAPolicyDoes(t *testing.T) {
	s := startWithPolicies(t)
	s.play(`
		a=x login=x -> OK 2 0
		a=x login=x -> OVER_LIMIT 2 over
		+ 59m
		login=x -> OVER_LIMIT over
		+ 1m
		login=x -> OK 0
		trial=x trial=x -> OK 0 0
		served=y#4 u=y#3 -> OVER_LIMIT 0 over
		a=y#0 -> OVER_LIMIT over
		a=y#-3 -> OK 2`)
	assert.Equal(t, 1.0, s.metric("rate_limit_shadow_mode")["d trial"])
	assert.Equal(t, 2.0, s.metric("rate_limit_over_limit")["d login"])

	long := "b=" + strings.Repeat("x", 60_000)
	s.play(long + "1 " + long + "2 -> OK 0 0\n" + long + "1 -> OVER_LIMIT over")
	unknown := s.post(`{"domain":"d","descriptors":[{"entries":[{"key":"missing"}]}]}`)
	assert.Equal(t, http.StatusBadRequest, unknown.Code)
	assert.Contains(t, unknown.Body.String(), "unknown policy 'missing'")
}

func TestOfLimitsThatHaveRunOutTheStatusIsOfTheOneThatIsFreeLast(t *testing.T) {
	s := startOffline(t, Options{Dir: rulesDir(t, "- {key: u, policy: p}")}, "p: {limits: {minute: log 2 1m, hour: log 2 1h}}")
	s.ask("u=x")
	status := s.ask("u=x").Statuses[0]
	assert.Equal(t, "hour 0 3600", fmt.Sprint(status.CurrentLimit.Name, " ", status.LimitRemaining, " ", status.DurationUntilReset.Seconds))
}

func TestWhoTheSubjectIs(t *testing.T) {
	dir := rulesDir(t, `
- {key: route, value: login, policy: p, descriptors: [{key: user, policy: p}]}
- {key: remote_address, policy: p, descriptors: [{key: route, value: login, policy: p}]}
- {key: org, descriptors: [{key: user, policy: p}, {key: path, policy: {name: p, subject: org}}]}
- {key: file, value: "*.js", share_threshold: true, policy: p}`)
	for descriptor, want := range map[string]string{
		"route=login": "login", "route=login,user=a/b": "a/b", "org=a/b,user=c": "a%2Fb/c", "org=o,path=/": "o", "file=a.js": "*.js",
		"remote_address=192.0.2.1,route=login": "192.0.2.1", "remote_address=2001:db8::1": "2001:db8::/64",
	} {
		s := startOffline(t, Options{Dir: dir}, "p: {limits: {l: log 9 1h}}")
		s.ask(descriptor)
		if counted := s.host.Engine.Heaviest(engine.Allowed); assert.Len(t, counted, 1) {
			assert.Equal(t, want, string(counted[0].Name))
			assert.Equal(t, strings.HasPrefix(descriptor, "remote_address"), counted[0].IsAnonymous)
		}
	}
}

const llmPolicy = `
llm:
  limits:
    requests: log 4 1m
    per_key: {rule: log 2 90s, per: key}
    tokens: {rule: fixed 1000 month, unit: tokens}
  plans:
    pro: {requests: log 40 1h, per_key: log 50 1h}
streams: {limits: {l: concurrent 2 1m}}
plain: {limits: {l: token 1 1/s}}`

func TestPlansUnitsAndLimitsPerValue(t *testing.T) {
	s := startOffline(t, Options{Dir: rulesDir(t, `
- key: org
  descriptors:
  - key: key
    policy: {name: llm, per: {key: key}}
    descriptors:
    - {key: plan, policy: {name: llm, per: {key: key}, plan: plan}}
    - {key: tokens, value: left, policy: {name: llm, per: {key: key}, unit: tokens}}
    - {key: tokens, value: used, policy: {name: llm, per: {key: key}, unit: tokens, force: true}}`)}, llmPolicy)
	s.play(`
		org=o,key=1#2 -> OK 0
		org=o,key=1 -> OVER_LIMIT over
		org=o,key=1,plan=unheard-of -> OVER_LIMIT over
		org=o,key=1,plan=pro -> OK 37
		org=o,key= -> OK 0
		org=t,key=1,tokens=used#1500 -> OK 0
		org=t,key=1 org=t,key=1,tokens=left#0 -> OVER_LIMIT 2 over
		org=u,key=1,tokens=left#600 org=u,key=1,tokens=left#600 -> OVER_LIMIT 1000 over
		org=u,key=1,tokens=left#1000 -> OK 0
		org=v,key=` + strings.Repeat("x", 5000) + ` -> OK 1`)

	for descriptor, want := range map[string]string{
		"org=a,key=1": "per_key 2 UNKNOWN 90", "org=b,key=1,plan=pro": "requests 40 HOUR 3600",
		"org=o,key=9": "requests 4 MINUTE 60", "org=c,key=1,tokens=left": "tokens 1000 MONTH 1438770",
	} {
		status := s.ask(descriptor).Statuses[0]
		limit := status.CurrentLimit
		assert.Equal(t, want, fmt.Sprintf("%s %d %s %d", limit.Name, limit.RequestsPerUnit, limit.Unit, status.DurationUntilReset.Seconds))
	}
}

func TestARuleThatDoesNotFitItsPolicy(t *testing.T) {
	for use, want := range map[string]string{
		"streams": "has a concurrent limit", "llm": "needs per: {key: KEY}", "{name: plain, plan: k}": "has no plans",
		"{name: plain, unit: bytes}": "unknown unit 'bytes'", "{name: plain, per: {key: k}}": "unknown per 'key'",
	} {
		s := startOffline(t, Options{Dir: rulesDir(t, "- {key: k, policy: "+use+"}")}, llmPolicy)
		s.pollFiles()
		assert.Contains(t, s.log.String(), want)
		assert.Contains(t, summary(s.answer(engine.GRPC, access.Anyone, nil, requestOf("k=v"))), want)
	}
}
