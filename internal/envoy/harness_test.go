package envoy

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/access"
	"github.com/rlserver/rlserver/internal/base/metrics"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/frontend"
	"github.com/rlserver/rlserver/internal/core/policy"
	"github.com/rlserver/rlserver/shards"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1")) // one for the process
}

// offline is a service on an engine, with no sockets and a clock that the test moves.
type offline struct {
	*Service
	t   *testing.T
	now time.Time
	log strings.Builder
}

func writeFile(t *testing.T, path, text string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// rulesDir returns a directory with descriptors in the domain "d".
func rulesDir(t *testing.T, descriptors string) string {
	return filepath.Dir(writeFile(t, filepath.Join(t.TempDir(), "d.yaml"), "domain: d\ndescriptors:\n"+descriptors))
}

func startOffline(t *testing.T, options Options, policies string) *offline {
	s := &offline{Service: New(options), t: t, now: time.Date(2027, time.January, 15, 8, 20, 30, 0, time.UTC)}
	var inForce atomic.Pointer[policy.Set]
	inForce.Store(new(policy.Set))
	if policies != "" {
		set, err := policy.Parse("policies.yaml", []byte(policies))
		require.NoError(t, err)
		inForce.Store(set)
	}
	store := shards.New(shards.Options{})
	store.RaiseFormat(shards.LatestFormat)
	e := engine.New(engine.Options{Store: store, Policies: &inForce, Now: func() algorithms.Micros { return algorithms.Micros(s.now.UnixMicro()) }})
	isUp := func() error { return nil }
	s.Attach(frontend.Host{
		Engine: e, Availability: isUp, Readiness: isUp, Logger: slog.New(slog.NewTextHandler(&s.log, nil)),
		Record: func(c *engine.Caller, _ algorithms.Micros) func(...string) { e.Report(c); return nil },
	})
	require.NoError(t, s.Reload())
	return s
}

// requestOf reads descriptors such as "user=u,path=/ org=o#5". After # come the hits.
func requestOf(text string) *rls.RateLimitRequest {
	request := &rls.RateLimitRequest{Domain: "d"}
	for word := range strings.FieldsSeq(text) {
		d := new(common.RateLimitDescriptor)
		entries, hits, hasHits := strings.Cut(word, "#")
		hits, isNegative := strings.CutPrefix(hits, "-")
		if hasHits {
			n, _ := strconv.ParseUint(hits, 10, 64)
			d.HitsAddend, d.IsNegativeHits = wrapperspb.UInt64(n), isNegative
		}
		for entry := range strings.SplitSeq(entries, ",") {
			key, value, _ := strings.Cut(entry, "=")
			d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: key, Value: value})
		}
		request.Descriptors = append(request.Descriptors, d)
	}
	return request
}

// summary is the overall code, and then what remains of each descriptor, or "over".
func summary(response *rls.RateLimitResponse, err error) string {
	if err != nil {
		return err.Error()
	}
	text := response.OverallCode.String()
	for _, status := range response.Statuses {
		if status.Code == rls.RateLimitResponse_OVER_LIMIT {
			text += " over"
		} else {
			text += fmt.Sprint(" ", status.LimitRemaining)
		}
	}
	return text
}

// play runs lines of "descriptors -> summary". A line such as "+ 1s" moves the clock.
func (s *offline) play(script string) {
	s.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		line = strings.TrimSpace(line)
		if text, ok := strings.CutPrefix(line, "+ "); ok {
			d, err := time.ParseDuration(text)
			require.NoError(s.t, err)
			s.now = s.now.Add(d)
			continue
		}
		request, want, _ := strings.Cut(line, " -> ")
		assert.Equal(s.t, want, summary(s.answer(engine.GRPC, access.Anyone, nil, requestOf(request))), request)
	}
}

func (s *offline) ask(text string) *rls.RateLimitResponse {
	s.t.Helper()
	response, err := s.answer(engine.GRPC, access.Anyone, nil, requestOf(text))
	require.NoError(s.t, err)
	return response
}

// metric returns the series of one of that service's metrics, by their labels' values.
func (s *offline) metric(name string) map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector(s.CollectMetrics))
	families, err := registry.Gather()
	require.NoError(s.t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, series := range family.Metric {
			var labels []string
			for _, label := range series.Label {
				labels = append(labels, label.GetValue())
			}
			if family.GetName() == "ratelimit_service_"+name {
				values[strings.Join(labels, " ")] = series.Counter.GetValue()
			}
		}
	}
	return values
}

// verdicts returns how many decisions the engine has counted: allowed, denied, and would deny.
func (s *offline) verdicts() [3]int64 {
	total := s.host.Engine.Total()
	return [3]int64{total.Count(engine.Allowed) - total.WouldDeny, total.Count(engine.Denied), total.WouldDeny}
}
