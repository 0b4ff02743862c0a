package server

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/rlserver/rlserver/internal/http/dashboard"
	"github.com/rlserver/rlserver/internal/testing/resptest"
)

const fromThePage = "X-Requested-With: dashboard"

func (s *testServer) overview(headers ...string) (o dashboard.Overview) {
	require.NoError(s.t, json.Unmarshal([]byte(s.get("/dashboard/overview", headers...).body), &o))
	return o
}

func TestTop(t *testing.T) {
	s := startWith(t, func(c *Config) { withUsers(t)(c); c.PoliciesFile = examplePolicies })
	client := s.dialAs("write")
	client.Repeat(65, "RL.CHECK t:u search AT %d")
	client.Do("SELECT 2")
	client.Repeat(9, "RL.ALL wide LOG 99 1h AND narrow LOG 2 1h AT %d")
	s.playOn(client, `
		RL.TOP -> t:u 65 search 0 narrow 9 (nil) 2
		RL.TOP denied -> narrow 7 (nil) 2 t:u 5 search 0
		RL.TOP ALLOWED 1 -> t:u 60 search 0
		RL.TOP 1 -> t:u 65 search 0
		RL.TOP 0 -> ERR from 1 to 1000
		RL.TOP 1 DENIED -> ERR expected DENIED or ALLOWED`)
	s.playOn(s.dialAs("tenant"), "RL.TOP DENIED 1 -> t:u 5 search 0")
	startWith(t, func(c *Config) { c.NoTop = true }).play("RL.TOP -> ERR --no-top")

	var total dashboard.Counts
	s.await("the next second", func() bool {
		total = dashboard.Counts{}
		for _, second := range s.overview(basic("read")).History {
			total.Add(second)
		}
		return total.Allowed+total.Denied+total.WouldDeny == 74
	})
	assert.Equal(t, dashboard.Counts{Allowed: 62, Denied: 7, WouldDeny: 5}, total)
	overview := s.overview(basic("tenant"))
	assert.Equal(t, []dashboard.Name{{Text: "t:u", Policy: "search", Count: 5, IsShadow: true}}, overview.MostDenied)
	assert.Equal(t, dashboard.Counts{Allowed: 60, WouldDeny: 5}, overview.Policies[2].Limits[0].Counts)
}

// search returns what the page's look-up finds, as JSON.
func (s *testServer) search(name string, headers ...string) gjson.Result {
	return gjson.Parse(s.get("/dashboard/search?"+url.Values{"name": {name}}.Encode(), headers...).body)
}

func TestLookingUpAndDeletingAnyName(t *testing.T) {
	s := startWith(t, withExamplePolicies(t))
	client := s.dial()
	for _, name := range []string{"<script>", "\xff\x00\u202e", `a\"b\`, `\x41`, "é &=+", ""} {
		client.Call("RL.LOG", name, "0", "1m", "FORCE")
		client.Call("RL.LOG", name, "0", "1m")
	}
	for _, name := range s.overview().MostDenied {
		key := s.search(name.Text).Get("keys.0")
		assert.Equal(t, "log", key.Get("algorithm").Str, name.Text)
		assert.JSONEq(t, `{"changed":true}`, s.request("POST", "/dashboard/delete?"+key.Get("query").Str, fromThePage).body, name.Text)
	}
	s.playOn(client, "DBSIZE -> 0")
	assert.JSONEq(t, `{"error":"db must be from 0 to 15"}`, s.request("POST", "/dashboard/delete?name=s&db=-1", fromThePage).body)
}

func TestALookUpIsForTheCallThatIsReallyMade(t *testing.T) {
	s := startWithPolicies(t, "p: {limits: {m: token 25 1/m, t: {rule: fixed 100 1h, unit: tokens}}, plans: {pro: {m: token 15 1/m}}}")
	client := s.dial()
	for _, call := range []string{
		"RL.TOKEN k 12 1/m 5", "RL.TOKEN k 12 1/m 5", "RL.TOKEN k 12 1/m 5", "RL.TOKEN k 900 9/s 1 PEEK", "RL.TOKEN k 900 9/s 0",
		"RL.TOKEN huge 12 1/m 50", "RL.CHECK big p UNIT tokens 500", "RL.TOKEN forgotten 12 1/m 10 FORCE", "RL.CHECK forgotten p 20 UNIT tokens 1 FORCE",
		"RL.LEAKY queue 5 1/m 2", "RL.TOKEN booked 2 1/m 2 MAXWAIT 1h",
		"RL.CHECK u p 10 UNIT tokens 1", "RL.CHECK u p 10 UNIT tokens 1", "RL.CHECK v p 10 UNIT tokens 1 PLAN pro",
	} {
		require.NotContains(t, client.Do(call), "ERR")
	}
	for name, want := range map[string]string{
		"k":      `[12,180000,"5"]`,
		"huge":   `[12,-1,"50"]`,
		"queue":  `[5,120000,true,"2"]`,
		"booked": `[2,120000,true,"2"]`,
	} {
		assert.Equal(t, want, s.search(name).Get("keys.0.[limit,use.wait_ms,use.delayed,call.cost]").Raw, name)
	}
	for name, want := range map[string]string{"u": `["",[300000,0],{"tokens":"1"}]`, "v": `["pro",[300000,0],{"tokens":"1"}]`} {
		assert.Equal(t, want, s.search(name).Get("subjects.0.[callPlan,standing.limits.#.wait_ms,standing.call.units]").Raw, name)
	}
	assert.Equal(t, "[0,-1]", s.search("big").Get("subjects.0.standing.limits.#.wait_ms").Raw)
	given := gjson.Parse(s.get("/dashboard/search?name=forgotten&rule=12+1/m&cost=10").body)
	assert.Equal(t, "[480000,[300000,0]]", given.Get("[keys.0.use.wait_ms,subjects.0.standing.limits.#.wait_ms,subjects.0.standing.call]").Raw)
	assert.Equal(t, "[0,0]", gjson.Get(s.get("/v1/inspect/p?subject=u").body, "limits.#.wait_ms").Raw, "programs get the wait for a cost of 1")
}

func TestASwapOfAssignments(t *testing.T) {
	s := startWithPolicies(t, "p: {limits: {m: {rule: fixed 5 month, per: key}}, plans: {free: {}, pro: {m: fixed 9 month}}}")
	swap := func(body string) string {
		reply := s.requestWithBody("POST", "/dashboard/swap/p?subject=u", body, fromThePage)
		return fmt.Sprint(reply.StatusCode, " ", strings.TrimSpace(reply.body))
	}
	plans := func(seen, wanted string) string {
		return swap(`{"kind": "plan", "seen": ` + seen + `, "wanted": ` + wanted + "}")
	}
	assignments := func(fields string) string {
		return gjson.Get(s.get("/v1/inspect/p?subject=u").body, "assignments.#."+fields).Raw
	}
	s.play("RL.ASSIGN u p PLAN free -> OK\nRL.ASSIGN u p PLAN pro FOR 14d NOTE trial -> OK\n+ 1h")
	trial, madeAt := assignments("{value,until_ms,note}"), assignments("at_ms")
	const free, pro, done = `[{"value": "free"}]`, `[{"value": "pro"}]`, `200 {"changed":true}`

	assert.Contains(t, plans(free, "[]"), "409", "the trial has not been seen")
	assert.Contains(t, plans(trial, `[{"value": "pro", "until_ms": 1}]`), "must be in the future")
	assert.Contains(t, plans(trial, `[{"value": "gold"}]`), "gold")
	assert.Contains(t, plans(trial, `[{"value": "pro"}, {"value": "free"}]`), "at most two")
	assert.Equal(t, madeAt, assignments("at_ms"), "a refusal changes nothing")

	onlyTrial := gjson.Get(trial, `#(note=="trial")#`).Raw
	assert.Equal(t, done, plans(trial, onlyTrial))
	assert.Equal(t, "["+gjson.Get(madeAt, "0").Raw+"]", assignments("at_ms"), "what stays keeps its origin")
	assert.Equal(t, done, plans(onlyTrial, pro))
	assert.Equal(t, `200 {"changed":false}`, plans(onlyTrial, pro))
	assert.Equal(t, done, plans(pro, trial))
	assert.Equal(t, trial, assignments("{value,until_ms,note}"))
	s.play("+ 336h")
	assert.Equal(t, `["free"]`, assignments("value"))

	assert.Equal(t, done, swap(`{"kind": "cycle", "wanted": [{"value": "15"}]}`))
	assert.Equal(t, done, swap(`{"kind": "limit", "limit": "m", "per": "key", "perValue": "k", "wanted": [{"value": "fixed 7 month"}]}`))
	assert.Equal(t, `[["free"],["15"],["fixed 7 month","k"]]`, assignments("[value,per]"))
}

func TestOnlyThePageItselfCanReset(t *testing.T) {
	s := startWith(t, withUsers(t))
	s.playOn(s.dialAs("write"), "SET k v -> OK")
	reset := func(headers ...string) int {
		return s.request("POST", "/dashboard/delete?name=k", headers...).StatusCode
	}
	assert.Equal(t, []int{401, 403, 403, 403, 403, 403, 405}, []int{
		reset(fromThePage), reset(fromThePage, basic("read")), reset(fromThePage, basic("tenant")), reset(basic("write")),
		reset(fromThePage, basic("write"), "Sec-Fetch-Site: same-site"), reset(fromThePage, basic("write"), "Origin: http://example.com"),
		s.get("/dashboard/delete?name=k", fromThePage, basic("write")).StatusCode,
	})
	s.playOn(s.dialAs("write"), "GET k -> v")
	assert.Equal(t, 200, reset(fromThePage, basic("write")))
	assert.Equal(t, []int{401, 403, 200}, []int{s.get("/").StatusCode, s.get("/", basic("check")).StatusCode, s.get("/", basic("read")).StatusCode})
	assert.Contains(t, s.get("/").body, "Please log in")
	out := s.get("/logout?user=check", basic("check"))
	assert.Contains(t, out.body, "You are logged out")
	assert.Contains(t, out.Header.Get("WWW-Authenticate"), "Basic")
	assert.Contains(t, out.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
	assert.Contains(t, s.get("/", basic("read")).Header.Get("Content-Security-Policy"), "frame-ancestors 'none'")

	open := startWith(t, withExamplePolicies(t))
	for host, want := range map[string]string{"example.com": "403", "localhost.example.com:80": "403", "localhost:80": "200", "[::1]:80": "200"} {
		client := resptest.Dial(t, open.config.HTTP.Addr().String())
		client.Send("POST /dashboard/delete?name=k HTTP/1.0\r\nHost: " + host + "\r\n" + fromThePage + "\r\n\r\n")
		assert.Equal(t, want, strings.Fields(client.Rest())[1], host)
	}
}
