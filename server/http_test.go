package server

import (
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rlserver/rlserver/internal/testing/resptest"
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

func TestMonitorShowsChecksOverHTTP(t *testing.T) {
	s := startWith(t, withExamplePolicies(t))
	monitor := s.dial()
	monitor.Do("MONITOR")
	s.request("POST", "/v1/check/search?subject=u&cost=2&peek=1")
	assert.Regexp(t, `^1800000000.000000 \[0 http:127.0.0.1:\d+] "RL.CHECK" "u" "search" "2" "PEEK"$`, monitor.Receive().Text)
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
	assert.Equal(t, "429 retry=3541 60 0 7081", s.get("/v1/auth/api").summary())
	assert.Equal(t, 200, s.get("/v1/auth/api", "X-Api-Key: 127.0.0.1").StatusCode)
	s.play("RL.RESET 127.0.0.1 api -> 1")
	assert.Equal(t, 200, s.get("/v1/auth/api").StatusCode)
}

func TestTheLastHopIsBelievedByDefault(t *testing.T) {
	var log syncBuffer
	s := startWith(t, func(c *Config) {
		withExamplePolicies(t)(c)
		c.Logger = slog.New(slog.NewTextHandler(&log, nil))
	})
	for i := range 7 {
		assert.Equal(t, "200 retry= 5 4 60", s.get("/v1/auth/login", fmt.Sprint("X-Forwarded-For: 192.0.2.1, 203.0.113.", i)).summary())
	}
	assert.Contains(t, s.get("/metrics").body, "rlserver_unaddressed_visitors_total 0\n")
	s.get("/v1/auth/login")
	assert.Equal(t, "200 retry= 5 3 60", s.get("/v1/auth/login", "X-Forwarded-For: 192.0.2.1, unknown").summary())
	assert.Contains(t, s.get("/metrics").body, "rlserver_unaddressed_visitors_total 2\n")
	assert.Contains(t, log.String(), "no usable address")
}

func TestAPolicyNamesTheHeaderWithTheAddress(t *testing.T) {
	s := startWithPolicies(t, `
cdn: {limits: {l: log 5 1m}, address_header: cf-connecting-ip, exempt: [10.0.0.0/8]}
rfc: {limits: {l: log 5 1m}, address_header: Forwarded}`)
	for _, c := range []struct{ policy, header, subject string }{
		{"cdn", "CF-Connecting-IP: 2001:db8:1:2::9", "2001:db8:1:2::/64"},
		{"cdn", "CF-Connecting-IP: nobody", "198.51.100.1"},
		{"cdn", "X-Real-IP: 192.0.2.1", "198.51.100.1"},
		{"rfc", `Forwarded: for=192.0.2.1, proto=https;For="[2001:db8:1:2::9]:4711";by=10.0.0.1`, "2001:db8:1:2::/64"},
		{"rfc", `Forwarded: host="a;for=192.0.2.1;b";for=203.0.113.7`, "203.0.113.7"},
		{"rfc", "Forwarded: for=192.0.2.1, for=_hidden", "198.51.100.1"},
	} {
		s.get("/v1/auth/"+c.policy, c.header, "X-Forwarded-For: 198.51.100.1")
		s.play(fmt.Sprintf("RL.RESET %s %s ANONYMOUS -> 1", c.subject, c.policy))
	}
	assert.Equal(t, "200 retry= 5 5 0", s.get("/v1/auth/cdn", "CF-Connecting-IP: 10.1.2.3").summary())
	assert.Contains(t, s.get("/metrics").body, "rlserver_unaddressed_visitors_total 3\n")
}

func TestEachSpellingOfALoginHasOneQuota(t *testing.T) {
	s := startWithPolicies(t, `p: {limits: {l: log 9 1m}, subject_header: authorization}`)
	for _, spellings := range [][]string{{"Bearer k1", "bearer k1", "BEARER \t k1"}, {"Basic dTpwdw==", "basic dTpwdw", "Basic dTpwdx=="}, {"Token k1", "tOKEN  k1"}} {
		for i, spelling := range spellings {
			assert.Equal(t, fmt.Sprint(8-i), s.get("/v1/auth/p", "Authorization: "+spelling).Header.Get("RateLimit-Remaining"), spelling)
		}
		s.play(fmt.Sprintf(`RL.RESET "%s" p -> 1`, spellings[0]))
	}
}

func TestOnlyATruePreflightIsFree(t *testing.T) {
	s := startWithPolicies(t, `p: {limits: {l: log 9 1m}, subject_header: X-Api-Key, ban: 1h, costs: {OPTIONS /dear: 3, /search: 2}}`)
	const options, origin, asks = "X-Forwarded-Method: OPTIONS", "Origin: https://a.example", "Access-Control-Request-Method: POST"
	for i, c := range []struct {
		cost    int
		headers []string
	}{
		{0, []string{options, origin, asks}},
		{0, []string{options, origin, asks, "X-Forwarded-Uri: /search"}},
		{3, []string{options, origin, asks, "X-Forwarded-Uri: /x/../dear"}},
		{1, []string{options, origin}},
		{1, []string{options, origin, asks, "X-Api-Key: k"}},
		{1, []string{options, origin, asks, "X-Original-Method: POST"}},
		{1, []string{options, origin, asks, "X-HTTP-Method-Override: POST"}},
	} {
		r := s.get("/v1/auth/p", append(c.headers, fmt.Sprint("X-Forwarded-For: 192.0.2.", i))...)
		assert.Equal(t, fmt.Sprint(9-c.cost), r.Header.Get("RateLimit-Remaining"), c.headers)
	}
	s.play("RL.CHECK 127.0.0.1 p 10 ANONYMOUS -> 0 ...")
	assert.Equal(t, 200, s.get("/v1/auth/p", options, origin, asks).StatusCode, "a ban on an address must not shut out its customers")
}

func TestAVisitorCannotSpellAnExemptNetwork(t *testing.T) {
	s := startWithPolicies(t, `
key: {limits: {l: log 5 1m}, subject_header: X-Api-Key, exempt: [10.0.0.0/8], overrides: {192.0.2.1: {l: log 50 1m}}}
user: {limits: {l: log 5 1m}, subject_header: X-User, exempt: [10.0.0.0/8], overrides: {192.0.2.1: {l: log 50 1m}}}`)
	for _, name := range []string{"10.0.0.0/8", "192.0.2.1"} {
		assert.Equal(t, "200 retry= 5 4 60", s.get("/v1/auth/key", "X-Api-Key: "+name).summary())
		assert.Equal(t, "200 retry= 5 4 60", s.get("/v1/auth/user", "X-User: "+name).summary())
	}
}

func TestForwardAuthPassesOverABodyOfAnySize(t *testing.T) {
	s := startWith(t, withExamplePolicies(t))
	for i, size := range []int{10, 100_000, 5_000_000} {
		assert.Equal(t, fmt.Sprintf("200 retry= 5 %d 60", 4-i), s.requestWithBody("POST", "/v1/auth/login", strings.Repeat("x", size)).summary())
	}
}

func TestOnlyATrustedHopSpeaksForTheOneBeforeIt(t *testing.T) {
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

func TestForwardAuthTakesTheClientsOwnMethodAndPath(t *testing.T) {
	s := startWithPolicies(t, `a/b: {limits: {l: log 100 1h}, costs: {POST /search: 10, "/static/*": 0, /: 3}, subject_header: Host}`)
	for i, c := range []struct {
		line, headers string
		cost          int
	}{
		{"POST /search?deny_status=1", "", 10}, {"GET /search", "", 1}, {"GET /", "", 3}, {"POST //search", "", 10}, {"GET /static/a", "", 0},
		{`POST /static/..\search`, "", 10}, {"POST /static/../../../../healthz", "", 1},
		{"POST /search", "X-Forwarded-Uri: /static/a\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Host: other\r\n", 10}, {"GET /search", "X-HTTP-Method-Override: POST\r\n", 10},
		{"POST ", "X-Original-Url: www.example.com/search\r\n", 10},
	} {
		client := resptest.Dial(t, s.config.HTTP.Addr().String())
		client.Send(fmt.Sprintf("%s HTTP/1.0\r\nHost: Site%d.example.:443\r\n%s\r\n", strings.Replace(c.line, " ", " /v1/auth/a%2Fb", 1), i, c.headers))
		assert.Contains(t, client.Rest(), " 200 OK", c.line)
		assert.Regexp(t, fmt.Sprintf("^1 100 %d ", 100-c.cost), s.dial().Do(fmt.Sprintf("RL.CHECK site%d.example a/b 0", i)), c.line)
	}
	assert.Equal(t, "200 retry= 100 89 3600", s.get("/v1/auth/a%2Fb", "X-Forwarded-Host: site0.example").summary())
	assert.Equal(t, 400, s.get("/v1/auth/a%2Fb/search", "X-HTTP-Method-Override: POST, GET").StatusCode)
	assert.Equal(t, 400, s.get("/v1/auth/a%2Fb/search", "X-HTTP-Method-Override: POST", "X-HTTP-Method-Override: GET").StatusCode)
	assert.Equal(t, 200, s.get("/v1/auth/a%2Fb/search", "X-HTTP-Method-Override: POST", "X-HTTP-Method: post").StatusCode)
}

func TestAProxysOwnLogin(t *testing.T) {
	var log syncBuffer
	s := startWith(t, func(c *Config) {
		withUsers(t)(c)
		c.PoliciesFile, c.Logger = examplePolicies, slog.New(slog.NewTextHandler(&log, nil))
	})
	const visitors = "Authorization: Bearer a visitor's"
	assert.Equal(t, 200, s.get("/v1/auth/api", visitors, "X-Rlserver-Authorization: forged", "X-Rlserver-"+basic("check")).StatusCode)
	for _, login := range []string{basic("read"), "Authorization: none"} {
		r := s.get("/v1/auth/api", visitors, "X-Rlserver-"+login)
		assert.Equal(t, "503 ", fmt.Sprint(r.StatusCode, " ", r.Header.Get("WWW-Authenticate")))
	}
	assert.Contains(t, log.String(), "the role of the user read does not allow this")
	assert.Equal(t, 401, s.get("/v1/auth/api").StatusCode)
}

func TestAVisitorCannotSpoilTheLoginOfAProxyThatUsesAuthorization(t *testing.T) {
	s := startWith(t, func(c *Config) {
		withUsers(t)(c)
		c.PoliciesFile = examplePolicies
	})
	for i := range 5 {
		r := s.get("/v1/auth/login", basic("check"), fmt.Sprint("X-Rlserver-Authorization: Bearer guess", i))
		assert.Equal(t, fmt.Sprint(4-i), r.Header.Get("RateLimit-Remaining"))
	}
	assert.EqualValues(t, 1, s.gate.FailedLogins(), "later guesses are not tried, for they would slow the proxy's logins")
}

func TestHeadersDescribeTheLimitThatIsFreeLast(t *testing.T) {
	s := startWithPolicies(t, `
p: {limits: {minute: log 2 1m, hour: log 2 1h}}
q: {limits: {"é\"": token 10 1/m}, ban: 1h}
big: {limits: {l: fixed 1e15 month}}`)
	headers := func(query string) string {
		r := s.request("POST", "/v1/check/"+query+"&subject=a")
		return r.summary() + " " + r.Header.Get("RateLimit") + " " + r.Header.Get("RateLimit-Policy")
	}
	assert.Equal(t, `200 retry= 2 1 60 "minute";r=1;t=60;a=1;w=60 "minute";q=2;w=60`, headers("p?"))
	assert.Equal(t, `200 retry= 2 0 3600 "hour";r=0;t=3600;a=0;w=3600 "hour";q=2;w=3600`, headers("p?id=r"))
	assert.Equal(t, `200 retry= 2 0 3600 "hour";r=0;t=3600;a=0;w=3600 "hour";q=2;w=3600`, headers("p?id=r"))
	assert.Equal(t, `200 retry= 10 0 600 "%C3%A9%22";r=0;t=600;a=0;w=600 "%C3%A9%22";q=10;w=600`, headers("q?cost=10"))
	assert.Equal(t, `429 retry=60 10 0 600 "%C3%A9%22";r=0;t=60;a=0;w=60 "%C3%A9%22";q=10;w=600`, headers("q?peek=1"))
	assert.Equal(t, `429 retry=3600 10 0 3600 "q";r=0;t=3600;a=0;w=3600 "q";q=10;w=600`, headers("q?"))
	assert.Contains(t, headers("big?"), `"l";q=999999999999999;w=2678400`)
	s.play("RL.CHECK b p 2 -> 1 2 0 0 60000 1\nRL.CHECK c p 2 HEADERS -> 1 2 0 0 3600000 2 3600000")
}
