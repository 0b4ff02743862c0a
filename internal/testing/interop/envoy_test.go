//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// limitService is a running server of Envoy's rate-limit service.
type limitService struct {
	rls.RateLimitServiceClient
	metricsURL string
}

func dialLimitService(t *testing.T, port, metricsPort string) limitService {
	conn, err := grpc.NewClient("127.0.0.1:"+port, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return limitService{rls.NewRateLimitServiceClient(conn), "http://127.0.0.1:" + metricsPort + "/metrics"}
}

func startOurLimitService(t *testing.T, dir string, flags ...string) limitService {
	port, httpPort := reservePort(t), reservePort(t)
	startProgram(t, "http://127.0.0.1:"+httpPort+"/healthcheck", binary, append(flags, "--port", "0", "--grpc", port, "--http", httpPort, "--envoy-config", dir)...)
	return dialLimitService(t, port, httpPort)
}

// startRealLimitService runs envoyproxy/ratelimit, on a Redis of its own.
func startRealLimitService(t *testing.T, dir string, settings ...string) limitService {
	port, httpPort, metricsPort := reservePort(t), reservePort(t), reservePort(t)
	startProgram(t, "http://127.0.0.1:"+httpPort+"/healthcheck", "env", slices.Concat(settings, []string{
		"HOST=127.0.0.1", "GRPC_HOST=127.0.0.1", "DEBUG_HOST=127.0.0.1", "PORT=" + httpPort, "GRPC_PORT=" + port, "DEBUG_PORT=" + reservePort(t),
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=127.0.0.1:" + startRedis(t),
		"RUNTIME_ROOT=" + filepath.Dir(dir), "RUNTIME_APPDIRECTORY=" + filepath.Base(dir), "RUNTIME_WATCH_ROOT=false",
		"USE_STATSD=false", "USE_PROMETHEUS=true", "PROMETHEUS_ADDR=127.0.0.1:" + metricsPort, "STATS_FLUSH_INTERVAL=100ms", "service_cmd",
	})...)
	return dialLimitService(t, port, metricsPort)
}

var ruleSeries = regexp.MustCompile(`(?m)^(ratelimit_service_(?:rate_limit_\w+\{domain="(\w+)".*|total_requests.*|should_rate_limit_error.*|global_shadow_mode|config_load_\w+)) (\S+)$`)

// series returns those that are not 0, less the ones of some domains.
func (s limitService) series(t *testing.T, leftOut []string) map[string]float64 {
	status, page := fetch(t, s.metricsURL)
	assert.Equal(t, http.StatusOK, status)
	series := map[string]float64{}
	for _, match := range ruleSeries.FindAllStringSubmatch(page, -1) {
		if n, _ := strconv.ParseFloat(match[3], 64); n != 0 && !slices.Contains(leftOut, match[2]) {
			series[match[1]] = n
		}
	}
	return series
}

// Few words, so that descriptors match and collide. The build of the real service is older
// than stars inside a value, metadata and today's quota_mode, so internal/envoy tests those.
var (
	entryKeys   = []string{"a", "b", "a_b"}
	entryValues = []string{"", "", "x", "xy", "b", "b_x", "x*", "xy*", "*", "10.0.0.1", "p.q", "é:|"}
	limitNames  = []string{"", "", "one", "two", "three"}
	unitSeconds = map[string]int64{"MINUTE": 60, "HOUR": 3600, "DAY": 86400, "WEEK": 7 * 86400, "MONTH": 30 * 86400, "YEAR": 365 * 86400}
)

// ruleMaker makes rules and requests at random.
type ruleMaker struct {
	*rand.Rand
	units []string
	// bringsLimits lets descriptors have their own. The real service puts their values in its metrics, and we do not.
	bringsLimits bool
}

func (m ruleMaker) oneOf(words []string) string { return words[m.IntN(len(words))] }

func (m ruleMaker) rarely() bool { return m.IntN(6) == 0 }

// descriptors are written as JSON, which is also YAML.
func (m ruleMaker) descriptors(depth int) (all []map[string]any) {
	isTaken := map[string]bool{}
	for range 2 + m.IntN(8) {
		key, value := m.oneOf(entryKeys), m.oneOf(entryValues)
		name := strings.TrimSuffix(key+"_"+value, "_")
		if isTaken[name] {
			continue
		}
		isTaken[name] = true
		d := map[string]any{
			"key": key, "value": value, "shadow_mode": m.rarely(), "detailed_metric": m.rarely(), "value_to_metric": m.rarely(),
			"share_threshold": strings.HasSuffix(value, "*") && m.IntN(2) == 0,
		}
		if !m.rarely() {
			d["rate_limit"] = m.limit()
		}
		if depth > 1 && !m.rarely() {
			d["descriptors"] = m.descriptors(depth - 1)
		}
		all = append(all, d)
	}
	return all
}

func (m ruleMaker) limit() map[string]any {
	limit := map[string]any{"name": m.oneOf(limitNames), "unit": strings.ToLower(m.oneOf(m.units)), "requests_per_unit": m.count()}
	if m.rarely() {
		limit["unlimited"], limit["unit"] = true, nil
	}
	if other := m.oneOf(limitNames); other != "" && other != limit["name"] && m.IntN(2) == 0 {
		limit["replaces"] = []map[string]string{{"name": other}}
	}
	return limit
}

func (m ruleMaker) count() uint32 {
	if m.IntN(25) == 0 {
		return math.MaxUint32 - m.Uint32N(2)
	}
	return m.Uint32N(12)
}

func (m ruleMaker) request(domain string) *rls.RateLimitRequest {
	request := &rls.RateLimitRequest{Domain: domain, HitsAddend: m.Uint32N(4)}
	if m.IntN(30) == 0 {
		request.Domain = m.oneOf([]string{"", "unknown"})
	}
	for range m.IntN(7) {
		d := new(common.RateLimitDescriptor)
		for range []int{0, 1, 1, 1, 1, 2, 2, 2, 3, 4}[m.IntN(10)] {
			d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: m.oneOf(entryKeys), Value: m.oneOf(entryValues)})
		}
		if m.rarely() {
			d.HitsAddend = wrapperspb.UInt64(uint64(m.count() * m.Uint32N(2)))
		}
		if unit := typev3.RateLimitUnit_value[m.oneOf(m.units)]; unit != 0 && m.rarely() && m.bringsLimits {
			d.Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: m.count(), Unit: typev3.RateLimitUnit(unit)}
		}
		request.Descriptors = append(request.Descriptors, d)
	}
	return request
}

// unitsThatBeginApart leaves out each unit whose window begins with another's, now or in the
// next ten minutes. The real service mixes up the counts of those, as docs/envoy.md says.
func unitsThatBeginApart(random *rand.Rand) (units []string) {
	names, now := slices.Sorted(maps.Keys(unitSeconds)), time.Now().Unix()
	for _, i := range random.Perm(len(names)) {
		coincides := func(other string) bool {
			for t := now; t <= now+600; t += 60 {
				if t%unitSeconds[other] == t%unitSeconds[names[i]] {
					return true
				}
			}
			return false
		}
		if !slices.ContainsFunc(units, coincides) {
			units = append(units, names[i])
		}
	}
	return units
}

var (
	// protobuf varies the spaces in its text on purpose, and the older build has one more field.
	ignoredInAnswers = regexp.MustCompile(`\s+|,\s*"quotaModeEnabled":\s*false`)
	resetInAnswers   = regexp.MustCompile(`("durationUntilReset":"|-Reset","value":")(\d+)`)
)

// answer returns the response as text, and apart from that the times at which it says that windows end.
func (s limitService) answer(t *testing.T, request *rls.RateLimitRequest) (text string, ends []int64) {
	response, err := s.ShouldRateLimit(t.Context(), request)
	if err != nil {
		return err.Error(), nil
	}
	text = ignoredInAnswers.ReplaceAllString(protojson.Format(response), "")
	for _, match := range resetInAnswers.FindAllStringSubmatch(text, -1) {
		seconds, _ := strconv.ParseInt(match[2], 10, 64)
		ends = append(ends, time.Now().Add(time.Duration(seconds)*time.Second).Round(time.Minute).Unix())
	}
	return resetInAnswers.ReplaceAllString(text, "$1"), ends
}

func TestEnvoysServiceAgainstTheRealOne(t *testing.T) {
	const domains, requests = 15, 60
	for i, c := range []struct {
		name            string
		flags, settings []string
	}{
		{"as it comes", nil, nil},
		{
			"headers, metadata and shadow mode", []string{"--envoy-headers", "--envoy-metadata", "--envoy-shadow"},
			[]string{"LIMIT_RESPONSE_HEADERS_ENABLED=true", "RESPONSE_DYNAMIC_METADATA=true", "SHADOW_MODE=true"},
		},
		{"sparing the others", []string{"--envoy-spare-others"}, []string{"STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT=true"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, makers := t.TempDir(), make([]ruleMaker, domains)
			for d := range makers {
				makers[d].Rand = rand.New(rand.NewPCG(*seed, uint64(i*domains+d)))
				makers[d].bringsLimits = d%3 == 0
				makers[d].units = unitsThatBeginApart(makers[d].Rand)
				file, err := json.Marshal(map[string]any{"domain": fmt.Sprint("d", d), "descriptors": makers[d].descriptors(3)})
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(d, ".yaml")), file, 0o600))
			}
			ours, theirs := startOurLimitService(t, dir, c.flags...), startRealLimitService(t, dir, c.settings...)

			var interrupted []string
			denials, compared := 0, 0
			for d, maker := range makers {
				domain, minute := fmt.Sprint("d", d), time.Now().Add(-50*time.Millisecond).Truncate(time.Minute)
				for range requests {
					request := maker.request(domain)
					got, gotEnds := ours.answer(t, request)
					want, wantEnds := theirs.answer(t, request)
					if time.Since(minute) > time.Minute-50*time.Millisecond { // a window may have ended between the two calls
						interrupted = append(interrupted, domain)
						time.Sleep(100 * time.Millisecond)
						break
					}
					require.Equal(t, want, got, "%v", request)
					require.Equal(t, wantEnds, gotEnds, "%v", request)
					denials += min(1, strings.Count(want, "OVER_LIMIT"))
					compared++
				}
			}
			// The rules vary with the time of day, and so does the share.
			assert.Greater(t, min(denials, compared-denials), compared/50, "both outcomes are compared")

			leftOut := slices.Clone(interrupted)
			for d, maker := range makers {
				if maker.bringsLimits {
					leftOut = append(leftOut, fmt.Sprint("d", d))
				}
			}
			got := ours.series(t, leftOut)
			assert.Greater(t, len(got), 100)
			const notFound = `ratelimit_service_rate_limit_domain_not_found{domain="unknown"}`
			assert.Positive(t, got[notFound])
			delete(got, notFound) // this version of that service has no such series for Prometheus
			assert.EventuallyWithT(t, func(c *assert.CollectT) {
				want := theirs.series(t, leftOut)
				if interrupted != nil { // it has no domain
					want["ratelimit_service_global_shadow_mode"], got["ratelimit_service_global_shadow_mode"] = 0, 0
				}
				assert.Equal(c, want, got)
			}, 20*time.Second, 100*time.Millisecond)
		})
	}
}
