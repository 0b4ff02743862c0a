// Package metrics exposes the server's metrics, Go's and the process's to Prometheus.
//
// It stands in for client_golang, whose import of expvar adds /debug/vars to
// http.DefaultServeMux in every program that imports it.
package metrics

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	dto "github.com/prometheus/client_model/go"
)

const namespace = "rlserver_"

// Registry reports the server's metrics to a scrape. It is called once for each, perhaps concurrently.
type Registry func(*Scrape)

// Gather reads all metrics, sorted by name and labels. It fails if a series was
// reported twice, or a name with two types.
func (r Registry) Gather() ([]*dto.MetricFamily, error) {
	s := Scrape{families: map[string]*dto.MetricFamily{}}
	s.addRuntime()
	s.addProcess()
	r(&s)

	families := slices.SortedFunc(maps.Values(s.families), func(a, b *dto.MetricFamily) int { return cmp.Compare(a.GetName(), b.GetName()) })
	for _, family := range families {
		slices.SortFunc(family.Metric, compareSeries)
		for i := 1; i < len(family.Metric); i++ {
			if compareSeries(family.Metric[i-1], family.Metric[i]) == 0 {
				s.err = errors.Join(s.err, fmt.Errorf("%s has two series with the same labels", family.GetName()))
			}
		}
	}
	return families, s.err
}

// Label tells the series of one metric apart.
type Label struct{ Name, Value string }

// Scrape takes the values of one reading. Its methods put rlserver_ before a name.
type Scrape struct {
	families map[string]*dto.MetricFamily
	err      error
}

// Counter reports a value that only grows, and puts _total after its name.
func (s *Scrape) Counter(name, help string, value int64, labels ...Label) {
	s.addValue(counter(namespace+name+"_total", help), float64(value), labels...)
}

// Gauge reports a value that goes up and down.
func (s *Scrape) Gauge(name, help string, value float64, labels ...Label) {
	s.addValue(gauge(namespace+name, help), value, labels...)
}

// Flag reports a gauge of 1 or 0.
func (s *Scrape) Flag(name, help string, isSet bool) {
	value := 0.0
	if isSet {
		value = 1
	}
	s.Gauge(name, help, value)
}

// Histogram reports all that h has observed.
func (s *Scrape) Histogram(name, help string, h *Histogram) {
	s.add(descriptor{namespace + name, help, dto.MetricType_HISTOGRAM}, &dto.Metric{Histogram: h.read()})
}

// descriptor is what the series of a metric have in common.
type descriptor struct {
	name, help string
	kind       dto.MetricType
}

func counter(name, help string) descriptor { return descriptor{name, help, dto.MetricType_COUNTER} }

func gauge(name, help string) descriptor { return descriptor{name, help, dto.MetricType_GAUGE} }

func (s *Scrape) addValue(d descriptor, value float64, labels ...Label) {
	series := &dto.Metric{Label: make([]*dto.LabelPair, len(labels))}
	for i, l := range labels {
		series.Label[i] = &dto.LabelPair{Name: &l.Name, Value: &l.Value}
	}
	slices.SortFunc(series.Label, compareLabels)
	if d.kind == dto.MetricType_COUNTER {
		series.Counter = &dto.Counter{Value: &value}
	} else {
		series.Gauge = &dto.Gauge{Value: &value}
	}
	s.add(d, series)
}

func (s *Scrape) add(d descriptor, series *dto.Metric) {
	family := s.families[d.name]
	if family == nil {
		family = &dto.MetricFamily{Name: new(d.name), Help: new(d.help), Type: new(d.kind)}
		s.families[d.name] = family
	}
	if family.GetType() != d.kind {
		s.err = errors.Join(s.err, fmt.Errorf("%s is both a %s and a %s", d.name, family.GetType(), d.kind))
		return
	}
	family.Metric = append(family.Metric, series)
}

func compareSeries(a, b *dto.Metric) int { return slices.CompareFunc(a.Label, b.Label, compareLabels) }

func compareLabels(a, b *dto.LabelPair) int {
	return cmp.Or(cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(a.GetValue(), b.GetValue()))
}
