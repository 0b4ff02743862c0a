package server

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/policy"
)

func (s *Server) newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		s.stats.latency, prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { s.collectMetrics(scrape{out}) }))
	return registry
}

// scrape takes the values of one reading of the metrics.
type scrape struct{ out chan<- prometheus.Metric }

type label struct{ name, value string }

func (s scrape) add(kind prometheus.ValueType, name, help string, value float64, labels []label) {
	var names, values []string
	for _, l := range labels {
		names, values = append(names, l.name), append(values, l.value)
	}
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("rlserver_"+name, help, names, nil), kind, value, values...)
}

func (s scrape) counter(name, help string, value int64, labels ...label) {
	s.add(prometheus.CounterValue, name+"_total", help, float64(value), labels)
}

func (s scrape) gauge(name, help string, value float64, labels ...label) {
	s.add(prometheus.GaugeValue, name, help, value, labels)
}

func (s scrape) flag(name, help string, isSet bool) { s.gauge(name, help, float64(countTrue(isSet))) }

func (s *Server) collectMetrics(m scrape) {
	m.gauge("build_info", "Always 1; the label has the version.", 1, label{"version", s.config.Version})
	m.flag("ready", "Whether /readyz passes.", s.readiness() == nil)
	m.gauge("clock_gap_seconds", "How far the wall clock is ahead of server time.", s.clock.Gap().Seconds())

	total := s.stats.total()
	m.counter("commands", "Commands from clients.", total.commands)
	for a := algorithms.Token; a <= algorithms.Lease; a++ {
		for o, n := range total.decisions[a] {
			m.counter("decisions", "Decisions, by the algorithm of the limit that bound.", n, label{"algorithm", a.String()}, label{"outcome", outcomeNames[o]})
		}
	}
	for _, p := range s.policies.Load().All() {
		for limit, counters := range p.Counts() {
			for o := range policy.Outcomes {
				m.counter("policy_decisions", "Checks, by the limit that bound; none if the subject was exempt or banned.", counters[o].Load(),
					label{"policy", p.Name}, label{"limit", limit}, label{"outcome", o.String()})
			}
		}
	}
	m.flag("policies_stale", "Whether the policies file has a mistake, so that older policies are in force.", s.policyFile.isBroken.Load())
	m.counter("scripts_with_undeclared_keys", "Runs of scripts that held up all other commands.", s.stats.undeclared.Load())

	m.gauge("keys", "Keys, with those that have expired in the last second or so.", float64(s.keyCount()))
	m.gauge("memory_used_bytes", "Memory of the keys.", float64(s.store.Bytes()))
	m.gauge("memory_max_bytes", "The bound on that, or 0.", float64(s.config.MaxMemory))
	m.counter("evictions", "Keys dropped to stay within the bound.", s.store.Evictions())

	open, received := s.clients.count()
	m.gauge("connections", "Open RESP connections.", float64(open))
	m.gauge("connections_max", "The bound on those.", float64(s.config.MaxClients))
	m.counter("connections_accepted", "RESP connections accepted.", received)
	m.counter("connections_rejected", "RESP connections refused at the bound.", s.stats.rejected.Load())
	m.counter("failed_logins", "Wrong or throttled logins.", s.stats.failedLogins.Load())

	if storage := s.storage.Load(); storage != nil {
		const lagHelp = "Age of what a crash (write) or a power cut (sync) would lose."
		status := storage.Status()
		m.flag("storage_failing", "Whether the disk is refusing or stalling writes.", status.Err != nil)
		m.gauge("storage_lag_seconds", lagHelp, status.WriteLag.Seconds(), label{"stage", "write"})
		m.gauge("storage_lag_seconds", lagHelp, status.SyncLag.Seconds(), label{"stage", "sync"})
		m.gauge("storage_bytes", "Size of the snapshot and the logs.", float64(status.Bytes))
		m.counter("storage_errors", "Failed writes, fsyncs and snapshots.", status.Errors)
	}
}
