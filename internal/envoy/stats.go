package envoy

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rlserver/rlserver/internal/base/metrics"
	"github.com/rlserver/rlserver/internal/envoy/rules"
)

const metricPrefix = "ratelimit_service_"

var method = metrics.Label{Name: "grpc_method", Value: "ShouldRateLimit"}

// stats are the metrics of envoyproxy/ratelimit.
type stats struct {
	series  seriesSet
	latency prometheus.Histogram

	calls, shadowed, requestErrors, outages, loads, failedLoads atomic.Int64
	isStale                                                     atomic.Bool

	mu             sync.Mutex
	unknownDomains map[string]int
}

func newStats() *stats {
	// Prometheus's usual buckets, which alerts may name, and three below them.
	return &stats{unknownDomains: map[string]int{}, latency: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: metricPrefix + "response_time_seconds", Help: "How long they took.", ConstLabels: prometheus.Labels{method.Name: method.Value},
		Buckets: []float64{.0001, .0005, .001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	})}
}

// noteLoad takes nil for files that were refused.
func (s *stats) noteLoad(set *rules.Set) {
	s.isStale.Store(set == nil)
	if set == nil {
		s.failedLoads.Add(1)
		return
	}
	s.loads.Add(1)
	s.series.follow(set)
}

// maxUnknownDomains bounds those that have a series of their own. The rest share the empty name.
const maxUnknownDomains = 100

func (s *stats) noteUnknownDomain(domain string, descriptors int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, isKnown := s.unknownDomains[domain]; !isKnown && len(s.unknownDomains) >= maxUnknownDomains || len(domain) > maxSeriesName {
		domain = ""
	}
	s.unknownDomains[domain] += descriptors
}

func (s *stats) countsOfUnknownDomains() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.unknownDomains)
}

func (s *stats) noteCall(began time.Time) {
	s.calls.Add(1)
	s.latency.Observe(time.Since(began).Seconds())
}

func (s *stats) noteError(err error) {
	if codesOf(err) == outage {
		s.outages.Add(1)
	} else {
		s.requestErrors.Add(1)
	}
}

var counterTexts = [counterCount]struct{ name, help string }{
	totalHits:   {"rate_limit_total_hits", "Hits on one of Envoy's rules."},
	overLimit:   {"rate_limit_over_limit", "Those that were over its limit."},
	nearLimit:   {"rate_limit_near_limit", "Those that were within its limit, and near it."},
	withinLimit: {"rate_limit_within_limit", "Hits of the calls that stayed within its limit."},
	shadowMode:  {"rate_limit_shadow_mode", "Hits over its limit that shadow mode let pass."},
}

// CollectMetrics implements frontend.FrontEnd.
func (s *Service) CollectMetrics(m metrics.Scrape) {
	for values, sums := range s.stats.series.totals() {
		var labels []metrics.Label
		for i, name := range [...]string{"domain", "key1", "key2"} {
			if name != "key2" || values[i] != "" {
				labels = append(labels, metrics.Label{Name: name, Value: values[i]})
			}
		}
		for i, text := range counterTexts {
			m.ForeignCounter(metricPrefix+text.name, text.help, sums[i], labels...)
		}
	}
	for domain, n := range s.stats.countsOfUnknownDomains() {
		m.ForeignCounter(metricPrefix+"rate_limit_domain_not_found", "Descriptors of a domain that has no rules.", float64(n), metrics.Label{Name: "domain", Value: domain})
	}
	count := func(name, help string, n *atomic.Int64, labels ...metrics.Label) {
		m.ForeignCounter(metricPrefix+name, help, float64(n.Load()), labels...)
	}
	const errorsHelp = "Calls that failed: redis_error for an outage, and service_error for a fault of the request."
	count("total_requests", "Calls over gRPC.", &s.stats.calls, method)
	s.stats.latency.Collect(m)
	count("should_rate_limit_error", errorsHelp, &s.stats.outages, metrics.Label{Name: "err_type", Value: "redis_error"})
	count("should_rate_limit_error", errorsHelp, &s.stats.requestErrors, metrics.Label{Name: "err_type", Value: "service_error"})
	count("global_shadow_mode", "Denials that --envoy-shadow let pass.", &s.stats.shadowed)
	count("config_load_success", "Loads of Envoy's rules.", &s.stats.loads)
	count("config_load_error", "Loads that met a mistake.", &s.stats.failedLoads)
	m.Flag("envoy_rules_stale", "Whether Envoy's rules have a mistake, or their control plane is out of reach, so that older ones are in force.", s.stats.isStale.Load())
}
