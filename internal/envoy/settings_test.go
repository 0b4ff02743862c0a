package envoy

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/server"
)

func headersOf(headers []*core.HeaderValue) (lines []string) {
	for _, h := range headers {
		lines = append(lines, h.Key+": "+h.Value)
	}
	return lines
}

func TestACalendarMonth(t *testing.T) {
	month, err := algorithms.ParseCycle("month")
	require.NoError(t, err)
	s := startOffline(t, Options{Calendars: []algorithms.Calendar{month}, Dir: rulesDir(t, `
- {key: m, rate_limit: {unit: month, requests_per_unit: 2}}
- {key: d, rate_limit: {unit: day, requests_per_unit: 2}}`)}, "")
	s.now = time.Date(2027, time.January, 31, 23, 59, 0, 0, time.UTC)
	assert.EqualValues(t, 60, s.ask("m=a").Statuses[0].DurationUntilReset.Seconds)
	s.play("m=a -> OK 0\nm=a -> OVER_LIMIT over\n+ 1m")
	assert.EqualValues(t, 28*24*3600, s.ask("m=a").Statuses[0].DurationUntilReset.Seconds)
	s.play("d=a#2 -> OK 0\n+ 671h\nm=a d=a -> OK 0 1\n+ 1h\nm=a -> OK 1")
}

func TestHeadersForRequestsAndForEachUnit(t *testing.T) {
	s := startOffline(t, Options{RequestHeaders: &[3]string{"L", "R", "T"}, SendsUnitHeaders: true, Dir: rulesDir(t, `
- {key: a, rate_limit: {unit: minute, requests_per_unit: 5}}
- {key: b, rate_limit: {unit: minute, requests_per_unit: 3}}
- {key: c, rate_limit: {unit: hour, requests_per_unit: 9}}`)}, "")
	response := s.ask("a=x b=x c=x none=x")
	assert.Equal(t, []string{"L: 3", "R: 2", "T: 30"}, headersOf(response.RequestHeadersToAdd))
	assert.Equal(t, []string{"RateLimit-Limit-Minutes: 3", "RateLimit-Remaining-Minutes: 2", "RateLimit-Limit-Hours: 9", "RateLimit-Remaining-Hours: 8"},
		headersOf(response.ResponseHeadersToAdd))
}

func TestARequestPassesWhileABackendHasQuota(t *testing.T) {
	s := startOffline(t, Options{IsAllQuota: true, SendsMetadata: true, Dir: rulesDir(t, `
- key: backend_name
  descriptors:
    - {key: calls, rate_limit: {unit: hour, requests_per_unit: 1}}
    - {key: tokens, rate_limit: {unit: hour, requests_per_unit: 100}}`)}, "")
	const big, small = "backend_name=big,calls=u backend_name=big,tokens=u", " backend_name=small,calls=u"
	s.play(big + " -> OK 0 99")
	response := s.ask(big + small)
	assert.Equal(t, "OK over 98 0", summary(response, nil))
	assert.JSONEq(t, `[{"backend_name":"small","model_name_override":""}]`, protojson.Format(response.DynamicMetadata.Fields["passedBackends"]))
	s.play(big + small + " -> OVER_LIMIT over 97 over")
}

func TestTheShareThatIsNearALimit(t *testing.T) {
	s := startOffline(t, Options{NearShare: 0.5, Dir: rulesDir(t, "- {key: u, rate_limit: {unit: hour, requests_per_unit: 10}}")}, "")
	s.play("u=a#7 -> OK 3")
	assert.Equal(t, map[string]float64{"d u": 2}, s.metric("rate_limit_near_limit"))
}

func TestAnUnknownDomainLeavesATrace(t *testing.T) {
	s := startOffline(t, Options{Dir: rulesDir(t, twoAMinute)}, "")
	request := requestOf("u=a u=b")
	for i := range 2 * maxUnknownDomains {
		request.Domain = fmt.Sprint("typo", i)
		assert.Equal(t, "OK 0 0", summary(s.answer(engine.GRPC, access.Anyone, nil, request)))
	}
	counts := s.metric("rate_limit_domain_not_found")
	assert.Len(t, counts, maxUnknownDomains+1)
	assert.Equal(t, []float64{2, 2 * maxUnknownDomains}, []float64{counts["typo0"], counts[""]})
	assert.Equal(t, 1, strings.Count(s.log.String(), "domain=typo"))
}

// spoiling sends each ~ as a byte that is not UTF-8, which Envoy can do and Go's protobuf refuses to.
type spoiling struct{ encoding.CodecV2 }

func (c spoiling) Marshal(message any) (mem.BufferSlice, error) {
	data, err := c.CodecV2.Marshal(message)
	return mem.BufferSlice{mem.SliceBuffer(bytes.ReplaceAll(data.Materialize(), []byte("~"), []byte{0xff}))}, err
}

func TestBytesThatAreNotUTF8AreCounted(t *testing.T) {
	s := start(t, func(*server.Config, *Options) {})
	ask := func(descriptors string) string {
		return summary(rls.NewRateLimitServiceClient(s.conn).ShouldRateLimit(t.Context(), requestOf(descriptors), grpc.ForceCodecV2(spoiling{encoding.GetCodecV2("proto")})))
	}
	assert.Equal(t, "OK 1 999", ask("u=é~ many=x"))
	assert.Equal(t, "OK 1 998", ask("u=é~~ many=x"))
	assert.Regexp(t, "^200 ", s.fetch("POST", "/json", strings.Replace(asJSON, `"x"`, "\"é\xff\"", 1)))
	assert.Equal(t, "OVER_LIMIT over", ask("u=é~"))
}

func TestAnOldConnectionIsAskedToLeave(t *testing.T) {
	s := start(t, func(_ *server.Config, o *Options) { o.MaxConnectionAge = 200 * time.Millisecond })
	assert.Equal(t, "OK 1", s.call("u=x"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	assert.True(t, s.conn.WaitForStateChange(ctx, connectivity.Ready))
	assert.Equal(t, "OK 0", s.call("u=x"))
}

func TestACredentialHasOneSpellingAndNoMetric(t *testing.T) {
	s := startOffline(t, Options{Dir: rulesDir(t, "- {key: k, policy: p, detailed_metric: true}")}, "p: {subject_header: Authorization, limits: {l: log 3 1h}}")
	request := requestOf("k=x")
	for i, spelling := range []string{"Bearer k1", "bearer k1", "Bearer  k1"} {
		request.Descriptors[0].Entries[0].Value = spelling
		assert.Equal(t, fmt.Sprint("OK ", 2-i), summary(s.answer(engine.GRPC, access.Anyone, nil, request)))
	}
	assert.Equal(t, map[string]float64{"d k": 3}, s.metric("rate_limit_total_hits"))
}
