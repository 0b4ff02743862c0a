package metrics

import (
	"math"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/testutil"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var empty = Registry(func(*Scrape) {})

func gather(t *testing.T, g prometheus.Gatherer) map[string]*dto.MetricFamily {
	families, err := g.Gather()
	require.NoError(t, err)
	byName := map[string]*dto.MetricFamily{}
	for _, family := range families {
		byName[family.GetName()] = family
	}
	return byName
}

func asText(t *testing.T, family *dto.MetricFamily) string {
	var text strings.Builder
	_, err := expfmt.MetricFamilyToText(&text, family)
	require.NoError(t, err)
	return text.String()
}

func TestEachKindOfMetric(t *testing.T) {
	registry := Registry(func(s *Scrape) {
		s.Counter("calls", "Calls.", 2, Label{"z", "1"}, Label{"a", `"y"`})
		s.Gauge("keys", "Keys.", 1.5)
		s.Counter("calls", "Calls.", 3, Label{"z", "2"}, Label{"a", `"x"`})
		s.Flag("ready", "Ready.", true)
		s.Flag("stale", "Stale.", false)
	})
	families := gather(t, registry)
	assert.Equal(t, `# HELP rlserver_calls_total Calls.
# TYPE rlserver_calls_total counter
rlserver_calls_total{a="\"x\"",z="2"} 3
rlserver_calls_total{a="\"y\"",z="1"} 2
`, asText(t, families["rlserver_calls_total"]))
	for name, value := range map[string]string{"rlserver_keys": "1.5", "rlserver_ready": "1", "rlserver_stale": "0"} {
		assert.Contains(t, asText(t, families[name]), " gauge\n"+name+" "+value+"\n")
	}
	problems, err := testutil.GatherAndLint(registry)
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestMistakesFailAScrape(t *testing.T) {
	for want, registry := range map[string]Registry{
		"same labels":                func(s *Scrape) { s.Flag("a", "", true); s.Flag("a", "", false) },
		"both a COUNTER and a GAUGE": func(s *Scrape) { s.Counter("a", "", 1); s.Gauge("a_total", "", 1) },
	} {
		_, err := registry.Gather()
		assert.ErrorContains(t, err, want)
		assert.Equal(t, 500, scrape(t, registry, "/", nil).Code)
	}
}

func TestHistogramAgreesWithClientGolang(t *testing.T) {
	bounds := prometheus.ExponentialBuckets(250e-9, 4, 12)
	ours, theirs := NewHistogram(250e-9, 4, 12), prometheus.NewHistogram(prometheus.HistogramOpts{Name: "rlserver_h", Help: "H.", Buckets: bounds})
	reference := prometheus.NewRegistry()
	reference.MustRegister(theirs)
	registry := Registry(func(s *Scrape) { s.Histogram("h", "H.", ours) })
	for _, value := range append(bounds, 0, -1, 3e-6, 1000, math.Inf(1), math.NaN()) {
		ours.Observe(value)
		theirs.Observe(value)
		assert.Equal(t, asText(t, gather(t, reference)["rlserver_h"]), asText(t, gather(t, registry)["rlserver_h"]))
	}
}

func TestObserveIsConcurrentAndDoesNotAllocate(t *testing.T) {
	h := NewHistogram(1, 2, 4)
	var observers sync.WaitGroup
	for range 4 {
		observers.Go(func() {
			for range 10_000 {
				h.Observe(3)
			}
		})
	}
	observers.Wait()
	assert.EqualValues(t, 40_000, h.read().GetSampleCount())
	assert.EqualValues(t, 120_000, h.read().GetSampleSum())
	assert.Zero(t, testing.AllocsPerRun(100, func() { h.Observe(3) }))
}

func TestTheRuntimeHasEveryTerm(t *testing.T) {
	for _, m := range runtimeMetrics {
		for _, term := range m.terms {
			sample := []metrics.Sample{{Name: term}}
			metrics.Read(sample)
			assert.Equal(t, metrics.KindUint64, sample[0].Value.Kind(), term)
		}
	}
}

func defaultCollectors() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func TestGoAndProcessMetricsAreThoseOfClientGolang(t *testing.T) {
	ours, theirs := gather(t, empty), gather(t, defaultCollectors())
	if runtime.GOOS == "darwin" { // where only a build with cgo has them
		delete(theirs, residentMemory.name)
		delete(theirs, virtualMemory.name)
	}
	assert.Len(t, ours, len(theirs))
	for name, want := range theirs {
		require.Contains(t, ours, name)
		assert.Equal(t, want.GetType(), ours[name].GetType(), name)
		require.Len(t, ours[name].Metric, 1, name)
		assert.Zero(t, compareSeries(want.Metric[0], ours[name].Metric[0]), name)
	}
}

// Values move, so each of ours must lie between a reading of theirs before and one after.
func TestGoAndProcessValuesAreThoseOfClientGolang(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(10_000)) // with no collection, most move only one way
	runtime.GC()
	value := func(family *dto.MetricFamily) float64 {
		series := family.Metric[0]
		return series.GetCounter().GetValue() + series.GetGauge().GetValue() + series.GetSummary().GetSampleSum()
	}
	// Reading them moves these both ways, by up to so much.
	slack := map[string]float64{"go_goroutines": 8, openFiles.name: 4, residentMemory.name: 4 << 20}
	reference := defaultCollectors()
	before, ours, after := gather(t, reference), gather(t, empty), gather(t, reference)
	for name, family := range ours {
		if strings.HasPrefix(name, "go_memstats_") && strings.HasSuffix(name, "_bytes") {
			continue // too restless; their terms are compared instead
		}
		first, last := value(before[name]), value(after[name])
		assert.GreaterOrEqual(t, value(family), min(first, last)-slack[name], name)
		assert.LessOrEqual(t, value(family), max(first, last)+slack[name], name)
	}

	samples := func(g prometheus.Gatherer) string {
		_, text, _ := strings.Cut(asText(t, gather(t, g)["go_gc_duration_seconds"]), "# TYPE")
		return text
	}
	assert.Equal(t, samples(reference), samples(empty))
}

// The help of each of their memory metrics names the runtime's metrics that it sums.
func TestMemoryMetricsHaveTheTermsOfClientGolang(t *testing.T) {
	theirs := gather(t, defaultCollectors())
	for _, m := range runtimeMetrics {
		help := theirs[m.name].GetHelp()
		for _, term := range m.terms {
			assert.Contains(t, help, strings.TrimSuffix(term, "s"), m.name) // one is misspelled there
		}
		assert.Len(t, m.terms, 1+strings.Count(help, " + /"), m.name)
	}
}

func TestNoImportAddsRoutes(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps").Output()
	require.NoError(t, err)
	assert.NotContains(t, strings.Fields(string(output)), "net/http/pprof")
	assert.NotContains(t, strings.Fields(string(output)), "expvar")
}
