package envoy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
)

const twoAMinute = "- {key: u, rate_limit: {unit: minute, requests_per_unit: 2}}\n"

func (s *offline) post(body string) *httptest.ResponseRecorder {
	var ctx fasthttp.RequestCtx
	ctx.Request.SetBodyString(body)
	s.serveJSON(&ctx, access.Anyone)
	return &httptest.ResponseRecorder{Code: ctx.Response.StatusCode(), Body: bytes.NewBuffer(ctx.Response.Body())}
}

func TestTheRecordedAnswersOfThatService(t *testing.T) {
	s := startOffline(t, Options{Dir: "testdata/config.yaml"}, "")
	lines, err := os.ReadFile("testdata/cases.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, lines)
	reset := regexp.MustCompile(`,\s*"durationUntilReset":\s*"\d+s"`)
	for line := range strings.Lines(string(lines)) {
		var c struct {
			Request, Reply json.RawMessage
			Status         int
		}
		require.NoError(t, json.Unmarshal([]byte(line), &c))
		got := s.post(string(c.Request))
		assert.Equal(t, c.Status, got.Code, line)
		if c.Status != http.StatusBadRequest {
			assert.JSONEq(t, string(c.Reply), reset.ReplaceAllString(got.Body.String(), ""), line)
		}
	}
}

func TestWindowsAreAlignedToTheEpoch(t *testing.T) {
	for unit, want := range map[string]int64{
		"second": 1, "Minute": 30, "HOUR": 2370, "day": 56_370, "week": 488_370, "month": 1_438_770, "year": 29_086_770, "minute, unit_multiplier: 15": 570,
	} {
		s := startOffline(t, Options{Dir: rulesDir(t, "- {key: u, rate_limit: {requests_per_unit: 1, unit: "+unit+"}}")}, "")
		assert.Equal(t, want, s.ask("u=a#0").Statuses[0].DurationUntilReset.Seconds, unit)
		s.play(fmt.Sprintf("u=a -> OK 0\n+ %ds\n+ -1ms\nu=a -> OVER_LIMIT over\n+ 1ms\nu=a -> OK 0", want))
	}
}

func TestHits(t *testing.T) {
	startOffline(t, Options{Dir: rulesDir(t, twoAMinute)}, "").play(`
		u=a#18446744073709551615 -> OVER_LIMIT over
		u=a#0 -> OVER_LIMIT over
		u=b#-5 -> OK 2
		u=b#5 -> OVER_LIMIT over
		u=b#-1 -> OK 0
		u=b#0 -> OVER_LIMIT over
		u=b#-3 -> OK 1
		u=b#-9 u=b -> OK 2 1`)
}

func TestAStarMayBeAnywhere(t *testing.T) {
	startOffline(t, Options{Dir: rulesDir(t, `
- {key: p, value: "/a/*/b/*/c", rate_limit: {unit: hour, requests_per_unit: 10}}
- {key: p, value: "ab*ba", share_threshold: true, rate_limit: {unit: hour, requests_per_unit: 20}}
- {key: p, value: "*.js", rate_limit: {unit: hour, requests_per_unit: 30}}
- {key: p, value: "[x]?*", rate_limit: {unit: hour, requests_per_unit: 40}}`)}, "").play(`
		p=/a/1/b/2/c p=/a//b//c p=/a/b/c p=/a/1/b/2/c/ -> OK 9 9 0 0
		p=abba p=ab-ba p=aba -> OK 19 18 0
		p=.js p=x.jsx q=x.js -> OK 29 0 0
		p=[x]? p=xy -> OK 39 0`)
}

func TestALongValueHasACountOfItsOwn(t *testing.T) {
	long := "u=" + strings.Repeat("x", 60_000)
	startOffline(t, Options{Dir: rulesDir(t, twoAMinute)}, "").play(long + "1 " + long + "2 " + long + "1 -> OK 1 1 0")
}

func TestADescriptorsOwnLimit(t *testing.T) {
	s := startOffline(t, Options{Dir: rulesDir(t, twoAMinute)}, "")
	ask := func(unit typev3.RateLimitUnit, multiplier *wrapperspb.UInt32Value) string {
		request := requestOf("u=a")
		request.Descriptors[0].Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 10, Unit: unit, UnitMultiplier: multiplier}
		return summary(s.answer(engine.GRPC, access.Anyone, nil, request))
	}
	s.play("u=a -> OK 1")
	assert.Equal(t, "OK 8", ask(typev3.RateLimitUnit_MINUTE, nil))
	assert.Equal(t, "OK 7", ask(typev3.RateLimitUnit_SECOND, wrapperspb.UInt32(60)))
	assert.Equal(t, "OK 9", ask(typev3.RateLimitUnit_HOUR, nil))
	for _, unit := range []typev3.RateLimitUnit{0, -1, 99} {
		assert.Contains(t, ask(unit, nil), "the unit must be")
	}
	assert.Contains(t, ask(typev3.RateLimitUnit_YEAR, wrapperspb.UInt32(11)), "at most 10 years")
	assert.Contains(t, ask(typev3.RateLimitUnit_YEAR, wrapperspb.UInt32(0)), "at least 1")
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	s := startOffline(t, Options{Dir: rulesDir(t, twoAMinute)}, "")
	for body, cause := range map[string]string{
		`{"descriptors":[{}]}`:    "domain must not be empty",
		`{"domain":"d","hits":1}`: `unknown field "hits"`,
		`{"domain":"d"}`:          "descriptor list must not be empty",
		`{"domain":"d","descriptors":[` + strings.Repeat("{},", 256) + `{}]}`: "at most 256 descriptors",
	} {
		got := s.post(body)
		assert.Equal(t, http.StatusBadRequest, got.Code, cause)
		assert.Contains(t, got.Body.String(), cause)
	}
	assert.Equal(t, map[string]float64{"service_error": 3, "redis_error": 0}, s.metric("should_rate_limit_error"))
}

func TestDecisionsAreCountedByTheirVerdict(t *testing.T) {
	dir := rulesDir(t, twoAMinute+"- {key: s, shadow_mode: true, rate_limit: {unit: hour, requests_per_unit: 0}}")
	s := startOffline(t, Options{Dir: dir, SparesOthers: true}, "")
	s.play("u=a#2 none=x -> OK 0 0\nu=b u=a -> OVER_LIMIT 2 over\ns=a -> OK 0\nu=a#-1 -> OK 0")
	assert.Equal(t, [3]int64{2, 1, 1}, s.verdicts())

	s = startOffline(t, Options{Dir: dir, IsShadow: true}, "")
	s.play("u=a#3 -> OK over")
	assert.Equal(t, [3]int64{0, 0, 1}, s.verdicts())
	assert.Equal(t, map[string]float64{"": 1}, s.metric("global_shadow_mode"))
}

func TestMetadataIsThatOfTheRulesThatPassed(t *testing.T) {
	s := startOffline(t, Options{SendsMetadata: true, Dir: rulesDir(t, `
- {key: a, quota_mode: true, rate_limit: {unit: hour, requests_per_unit: 1}, metadata: {to: {model: big, a: 1}}}
- {key: b, quota_mode: true, rate_limit: {unit: hour, requests_per_unit: 9}, metadata: {to: {model: small, b: [x]}}}`)}, "")
	const request = `"domain":"d","passedBackends":[],"descriptors":[{"entries":["a=1"]},{"entries":["b=2"],"hitsAddend":3}]`
	assert.JSONEq(t, `{`+request+`,"metadata":{"to":{"model":"big","a":1,"b":["x"]}}}`, protojson.Format(s.ask("a=1 b=2#3").DynamicMetadata))
	assert.JSONEq(t, `{`+request+`,"metadata":{"to":{"model":"small","b":["x"]}}}`, protojson.Format(s.ask("a=1 b=2#3").DynamicMetadata))
	assert.Equal(t, map[string]any{"to": map[string]any{"model": "big", "a": 1.0}}, s.ask("a=2").DynamicMetadata.AsMap()["metadata"])
}

func TestRequestsCanNameOnlySoManySeries(t *testing.T) {
	s := startOffline(t, Options{Dir: rulesDir(t, "- {key: u, detailed_metric: true, rate_limit: {unit: hour, requests_per_unit: 1}}")}, "")
	s.ask("u=10.0.0.1 u=" + strings.Repeat("x", 600))
	for i := range maxDetailedSeries + 9 {
		s.ask(fmt.Sprint("u=", i))
	}
	hits := s.metric("rate_limit_total_hits")
	assert.Len(t, hits, maxDetailedSeries+1)
	assert.Equal(t, []float64{1, 11}, []float64{hits["d u_10_0_0_1"], hits["d u"]})
}

func TestWhatTheCheckRoleMayDo(t *testing.T) {
	s := startOffline(t, Options{Dir: rulesDir(t, twoAMinute)}, "")
	user := &access.User{Name: "gateway", Permissions: access.Check, Prefixes: []string{"envoy:d_u_a"}}
	assert.Equal(t, "OK 1", summary(s.answer(engine.GRPC, user, nil, requestOf("u=a"))))
	assert.Contains(t, summary(s.answer(engine.GRPC, user, nil, requestOf("u=a#-1"))), "negative hits")
	assert.Contains(t, summary(s.answer(engine.GRPC, user, nil, requestOf("u=b"))), "No permissions")
}

func TestADescriptorsOwnLimitPutsNoValueInTheMetrics(t *testing.T) {
	s, request := startOffline(t, Options{Dir: rulesDir(t, "- {key: u}")}, ""), requestOf("u=alice")
	request.Descriptors[0].Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 5, Unit: typev3.RateLimitUnit_HOUR}
	assert.Equal(t, "OK 4", summary(s.answer(engine.GRPC, access.Anyone, nil, request)))
	assert.Equal(t, map[string]float64{"d override": 1}, s.metric("rate_limit_total_hits"))
}

func TestAllTheHitsOfASparedDescriptorCanBeOver(t *testing.T) {
	s := startOffline(t, Options{Dir: rulesDir(t, twoAMinute), SparesOthers: true}, "")
	s.ask("u=a#9 u=a#2")
	assert.Equal(t, map[string]float64{"d u": 7 + 2}, s.metric("rate_limit_over_limit"))
}
