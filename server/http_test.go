package server

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rlserver/rlserver/internal/resptest"
)

// summary is the status, and then Retry-After and the three RateLimit headers.
func (r response) summary() string {
	return fmt.Sprintf("%d retry=%s %s %s %s", r.StatusCode, r.Header.Get("Retry-After"),
		r.Header.Get("RateLimit-Limit"), r.Header.Get("RateLimit-Remaining"), r.Header.Get("RateLimit-Reset"))
}

func TestACheckOverHTTP(t *testing.T) {
	s := startWith(t, withExamplePolicies(t))
	post := func(path string, headers ...string) response { return s.request("POST", "/v1/check/"+path, headers...) }
	allowed := post("api?subject=a%26b&cost=15")
	assert.Equal(t, "200 retry= 20 5 2", allowed.summary())
	assert.JSONEq(t, `{"allowed":true,"limit":20,"remaining":5,"wait_ms":0,"reset_ms":1500}`, allowed.body)
	assert.Equal(t, "200 retry= 20 5 2", post("api?subject=a%26b&peek=true").summary())
	assert.Equal(t, "429 retry=1 20 5 2", post("api?subject=a%26b&cost=6").summary())
	never := post("api?subject=a%26b&cost=21")
	assert.Equal(t, "429 retry= 20 5 2", never.summary())
	assert.Contains(t, never.body, "the cost exceeds the limit")

	for path, want := range map[string]string{
		"api":                                      "400 the subject is missing",
		"api?subject=a%26b&cost=-1":                "400 invalid cost",
		"api?subject=a%26b&cost=FORCE":             "400 invalid cost",
		"api?subject=a%26b&cost=0.5":               "400 whole number",
		"api?subject=a%26b&cots=2":                 "400 unknown parameter 'cots'",
		"api?subject=a&subject=b":                  "400 given twice",
		"api?subject=%zz":                          "400 invalid URL escape",
		"api?subject=" + strings.Repeat("x", 5000): "400 at most 4096 bytes",
		"%3Cb%3E%0D%0AX:%20y?subject=a":            `404 unknown policy '\\u003cb\\u003e`,
	} {
		status, cause, _ := strings.Cut(want, " ")
		got := post(path)
		assert.Equal(t, status+" application/json", fmt.Sprint(got.StatusCode, " ", got.Header.Get("Content-Type")), path)
		assert.Regexp(t, cause, got.body)
	}
	assert.Equal(t, 405, s.get("/v1/check/api?subject=a%26b").StatusCode)
	assert.Equal(t, 403, post("api?subject=a%26b", "Sec-Fetch-Site: cross-site").StatusCode)
	assert.Equal(t, 431, post("api?subject=a%26b", "X-Large: "+strings.Repeat("x", 100_000)).StatusCode)
	large := resptest.Dial(t, s.config.HTTP.Addr().String())
	large.Send("POST /v1/check/api?subject=a%26b HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000000\r\n\r\n")
	assert.Contains(t, large.Rest(), "413")
	s.play("RL.CHECK a&b api 0 -> 1 20 5 0 1500 1")
}

func TestACheckReadsItsBodyOrSaysWhyNot(t *testing.T) {
	const (
		asJSON, asForm, asParts = "application/json", "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
		part                    = "--b\r\nContent-Disposition: form-data; name=\"cost\"\r\n\r\n15\r\n"
	)
	s := startWith(t, withExamplePolicies(t))
	for _, c := range []struct{ query, contentType, body, want string }{
		{"subject=u", asJSON, `{"cost":15}`, `200 "remaining":5,`},
		{"", "Application/JSON; charset=utf-8", "\ufeff" + `{"subject": "\u0075", "cost": "1.5e1", "peek": false}` + "\r\n", `200 "remaining":5,`},
		{"subject=u", "application/vnd.api+json", `{"cost":15}`, `200 "remaining":5,`},
		{"subject=u", asForm, "cost=15", `200 "remaining":5,`},
		{"subject=u", asParts, part + "--b--\r\n", `200 "remaining":5,`},
		{"subject=u&cost=15", asJSON, "", `200 "remaining":5,`},
		{"subject=u&cost=15", asJSON, "{}", `200 "remaining":5,`},
		{"subject=u", asJSON, `{"cost":15,"peek":true}`, `200 "remaining":20,`},

		{"subject=u", asJSON, `{"cost":15`, "400 not valid JSON"},
		{"subject=u", asJSON, `{"cost":1}{"cost":15}`, "400 not valid JSON"},
		{"subject=u", asJSON, `[15]`, "400 must be a JSON object"},
		{"", asJSON, "{\"subject\":\"\xff\"}", "400 in UTF-8"},
		{"", asJSON, `{"subject":"\ud800"}`, "400 half of a surrogate pair"},
		{"subject=u", asJSON, `{"cost":null}`, "400 'cost' must be"},
		{"subject=u", asJSON, `{"cost":true}`, "400 invalid cost"},
		{"subject=u", asJSON, `{"Cost":15}`, "400 unknown parameter 'Cost'"},
		{"subject=u", asJSON, `{"cost":1,"cost":15}`, "400 cost is given twice"},
		{"subject=u&cost=1", asJSON, `{"cost":15}`, "400 cost is given twice"},
		{"subject=u", asForm, `{"cost":15}`, "400 looks like JSON"},
		{"subject=u", asForm, "cost=%zz", "400 invalid URL escape"},
		{"subject=u", asParts, part, "400 not valid multipart"},
		{"subject=u", asParts, "cost=15", "400 not valid multipart"},
		{"subject=u", "multipart/form-data", part + "--b--\r\n", "400 not valid multipart"},
		{"subject=u", "text/plain", "cost=15", "415 this has 'text/plain'"},
		{"subject=u", "", "cost=15", "415 needs the Content-Type"},
		{"subject=u", asJSON, strings.Repeat(" ", 17_000), "413 at most 16384 bytes"},
	} {
		got := s.requestWithBody("POST", "/v1/check/api?"+c.query, c.body, "Content-Type: "+c.contentType)
		status, text, _ := strings.Cut(c.want, " ")
		assert.Equal(t, status, fmt.Sprint(got.StatusCode), "%.80v", c)
		assert.Contains(t, got.body, text)
		wasCharged := map[bool]string{true: "1", false: "0"}[strings.HasSuffix(c.want, ":5,")]
		s.play("RL.RESET u api -> " + wasCharged)
	}
	assert.Equal(t, 415, s.requestWithBody("POST", "/v1/check/api?subject=u", "{}", "Content-Type: "+asJSON, "Content-Encoding: gzip").StatusCode)
	assert.Equal(t, 200, s.requestWithBody("POST", "/v1/check/api", `{"subject":"\uFFFD\ud83d\ude00"}`, "Content-Type: "+asJSON, "Content-Encoding: UTF-8").StatusCode)
}

func TestACheckDuringShutdownGets503(t *testing.T) {
	s := startWith(t, withExamplePolicies(t), func(s *Server) { s.tuning.Linger, s.tuning.Abort = time.Hour, time.Hour })
	lingering := s.dial()
	lingering.Do("PING")
	s.beginShutdown()
	for _, path := range []string{"/v1/check/api?subject=u", "/v1/auth/api"} {
		got := s.request("POST", path)
		assert.Equal(t, 503, got.StatusCode)
		assert.Contains(t, got.body, "shutting down")
	}
	assert.Zero(t, s.keyCount())
	assert.NoError(t, lingering.Close())
}

func TestOnlyASampleOfChecksIsTimed(t *testing.T) {
	s := startWith(t, withExamplePolicies(t))
	for range 50 {
		s.request("POST", "/v1/check/api?subject=u")
	}
	assert.Regexp(t, `\nrlserver_decision_duration_seconds_count [1]?\d\n`, s.get("/metrics").body)
}

func TestMonitorShowsChecksOverHTTP(t *testing.T) {
	s := startWith(t, withExamplePolicies(t))
	monitor := s.dial()
	monitor.Do("MONITOR")
	s.request("POST", "/v1/check/api?subject=u&cost=2&peek=1")
	assert.Equal(t, `1800000000.000000 [0 http] "RL.CHECK" "u" "api" "2" "PEEK"`, monitor.Receive().Text)
}

func TestForwardAuthFindsTheSubjectAndTheCost(t *testing.T) {
	s := startWith(t, withExamplePolicies(t))
	assert.Equal(t, "200 retry= 20 10 1", s.get("/v1/auth/api?cost=0", "X-Api-Key: k", "X-Forwarded-Method: POST", "X-Forwarded-Uri: /search?q=1").summary())
	assert.Equal(t, "200 retry= 20 10 1", s.get("/v1/auth/api", "X-Api-Key: k", "X-Original-URI: /health").summary())
	spoofed := []string{"X-Api-Key: k", "X-Original-Method: POST", "X-Original-URI: /search", "X-Forwarded-Method: GET", "X-Forwarded-Uri: /health"}
	assert.Equal(t, "200 retry= 20 0 2", s.get("/v1/auth/api", spoofed...).summary())
	assert.Equal(t, "429 retry=1 20 0 2", s.request("DELETE", "/v1/auth/api", "X-Api-Key: k").summary())
	assert.Equal(t, "403 retry=1 20 0 2", s.get("/v1/auth/api?deny_status=403", "X-Api-Key: k").summary())
	assert.Equal(t, 400, s.get("/v1/auth/api?deny_status=200").StatusCode)
	assert.Equal(t, 400, s.get("/v1/auth/api", "X-Api-Key: a", "X-Api-Key: b").StatusCode)
	assert.Equal(t, 404, s.get("/v1/auth/nope").StatusCode)

	s.play("RL.CHECK 127.0.0.1 api 60 FORCE ANONYMOUS -> 1 20 0 0 6000 1\n+ 1m")
	assert.Equal(t, "429 retry=3541 60 0 7081", s.get("/v1/auth/api", "X-Forwarded-For: 203.0.113.7").summary())
	assert.Equal(t, 200, s.get("/v1/auth/api", "X-Api-Key: 127.0.0.1").StatusCode)
	s.play("RL.RESET 127.0.0.1 api -> 1")
	assert.Equal(t, 200, s.get("/v1/auth/api").StatusCode)
}

func TestXForwardedForCountsOnlyFromTrustedProxies(t *testing.T) {
	s := startWith(t, func(c *Config) {
		withExamplePolicies(t)(c)
		c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("10.0.0.0/8")}
	})
	for forwarded, subject := range map[string]string{
		"203.0.113.7":                     "203.0.113.7",
		"192.0.2.1, 203.0.113.7,10.1.1.1": "203.0.113.7",
		"192.0.2.1|203.0.113.7:4000":      "203.0.113.7",
		"::ffff:203.0.113.7":              "203.0.113.7",
		"[2001:DB8:1:2:3::4]:80":          "2001:db8:1:2::/64",
		"192.0.2.1, unknown, 10.1.1.1":    "10.1.1.1",
		"":                                "127.0.0.1",
	} {
		var headers []string
		for line := range strings.SplitSeq(forwarded, "|") {
			headers = append(headers, "X-Forwarded-For: "+line)
		}
		s.get("/v1/auth/login", headers...)
		s.play("RL.CHECK " + subject + " login -> 1 5 3 0 60000 1\nFLUSHALL -> OK")
	}
}
