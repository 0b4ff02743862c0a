// Package metrics gives Prometheus the server's metrics, with Go's and the process's.
//
// The server keeps its own counts, so a scrape reads them instead of their being registered one by one.
package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Namespace begins the names of the server's own metrics.
const Namespace = "rlserver"

const maxScrapes = 8

// Collector reports metrics to a scrape. It is called once for each, perhaps concurrently.
type Collector func(Scrape)

// Describe implements prometheus.Collector. It names nothing, since the series come and go with the policies.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c Collector) Collect(series chan<- prometheus.Metric) { c(series) }

// Handler answers scrapes. A ninth at once gets 503.
func (c Collector) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(c, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// Label tells the series of one metric apart.
type Label struct{ Name, Value string }

// Scrape takes the values of one reading.
type Scrape chan<- prometheus.Metric

// Counter reports a value that only grows, between the namespace and _total.
func (s Scrape) Counter(name, help string, value int64, labels ...Label) {
	s.ForeignCounter(Namespace+"_"+name+"_total", help, float64(value), labels...)
}

// ForeignCounter reports a counter under the whole name that another program gives it.
func (s Scrape) ForeignCounter(name, help string, value float64, labels ...Label) {
	s.addValue(name, help, prometheus.CounterValue, value, labels)
}

// Gauge reports a value that goes up and down, after the namespace.
func (s Scrape) Gauge(name, help string, value float64, labels ...Label) {
	s.addValue(Namespace+"_"+name, help, prometheus.GaugeValue, value, labels)
}

// Flag reports a gauge of 1 or 0.
func (s Scrape) Flag(name, help string, isSet bool) {
	value := 0.0
	if isSet {
		value = 1
	}
	s.Gauge(name, help, value)
}

func (s Scrape) addValue(name, help string, kind prometheus.ValueType, value float64, labels []Label) {
	s.add(name, help, labels, func(desc *prometheus.Desc) (prometheus.Metric, error) {
		return prometheus.NewConstMetric(desc, kind, value)
	})
}

func (s Scrape) add(name, help string, labels []Label, build func(*prometheus.Desc) (prometheus.Metric, error)) {
	values := make(prometheus.Labels, len(labels))
	for _, l := range labels {
		values[l.Name] = l.Value
	}
	desc := prometheus.NewDesc(name, help, nil, values)
	series, err := build(desc)
	if err != nil {
		series = prometheus.NewInvalidMetric(desc, err)
	}
	s <- series
}
