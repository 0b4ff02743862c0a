package server

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestLookingUpAndResettingAnyName(t *testing.T) {
	s := startWith(t, withExamplePolicies(t))
	client := s.dial()
	for _, name := range []string{"<script>", "\xff\x00\u202e", `a\"b\`, `\x41`, "é &=+", ""} {
		client.Call("RL.LOG", name, "0", "1m", "FORCE")
		client.Call("RL.LOG", name, "0", "1m")
	}
	for _, name := range s.overview().MostDenied {
		query := "?" + url.Values{"name": {name.Text}}.Encode()
		assert.Contains(t, s.get("/dashboard/lookup"+query).body, `["algorithm","log"]`, name.Text)
		assert.JSONEq(t, `{"wasThere":true}`, s.request("POST", "/dashboard/reset"+query, fromThePage).body, name.Text)
	}
	s.playOn(client, "DBSIZE -> 0\nRL.CHECK u login 6 -> 0 5 0 -1 900000 0\nSELECT 3 -> OK\nSET s v -> OK")
	for query, want := range map[string]string{
		"name=u&policy=login":                     `{"banMs":900000,"limits":[{"name":"tries","text":"log 5 1m","limit":5,"remaining":5,"resetMs":0}]}`,
		"name=10.9.0.1&policy=api&anonymous=true": `{"isExempt":true}`,
		"name=s&db=3":                             `{"type":"string","fields":[["ttl_ms","-1"]]}`,
		"name=s":                                  `{"type":"none"}`,
		"name=s&db=-1":                            `{"error":"db must be from 0 to 15"}`,
	} {
		assert.JSONEq(t, want, s.get("/dashboard/lookup?"+query).body, query)
	}
}

func TestOnlyThePageItselfCanReset(t *testing.T) {
	s := startWith(t, withUsers(t))
	s.playOn(s.dialAs("write"), "SET k v -> OK")
	reset := func(headers ...string) int {
		return s.request("POST", "/dashboard/reset?name=k", headers...).StatusCode
	}
	assert.Equal(t, []int{401, 403, 403, 403, 403, 403, 405}, []int{
		reset(fromThePage), reset(fromThePage, basic("read")), reset(fromThePage, basic("tenant")), reset(basic("write")),
		reset(fromThePage, basic("write"), "Sec-Fetch-Site: same-site"), reset(fromThePage, basic("write"), "Origin: http://example.com"),
		s.get("/dashboard/reset?name=k", fromThePage, basic("write")).StatusCode,
	})
	s.playOn(s.dialAs("write"), "GET k -> v")
	assert.Equal(t, 200, reset(fromThePage, basic("write")))
	assert.Equal(t, []int{401, 403, 200}, []int{s.get("/").StatusCode, s.get("/", basic("check")).StatusCode, s.get("/", basic("read")).StatusCode})
	assert.Regexp(t, "^Please log in", s.get("/").body)
	assert.Contains(t, s.get("/", basic("read")).Header.Get("Content-Security-Policy"), "frame-ancestors 'none'")

	open := startWith(t, withExamplePolicies(t))
	for host, want := range map[string]string{"example.com": "403", "localhost.example.com:80": "403", "localhost:80": "200", "[::1]:80": "200"} {
		client := resptest.Dial(t, open.config.HTTP.Addr().String())
		client.Send("POST /dashboard/reset?name=k HTTP/1.0\r\nHost: " + host + "\r\n" + fromThePage + "\r\n\r\n")
		assert.Equal(t, want, strings.Fields(client.Rest())[1], host)
	}
}
