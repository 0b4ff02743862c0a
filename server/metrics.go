package server

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/rlserver/rlserver/algorithms"
	"github.com/rlserver/rlserver/internal/base/metrics"
	"github.com/rlserver/rlserver/internal/core/engine"
	"github.com/rlserver/rlserver/internal/core/policy"
)

func label(name, value string) metrics.Label { return metrics.Label{Name: name, Value: value} }

func newWaitHistogram() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Namespace: metrics.Namespace, Name: "wait_duration_seconds", Help: "How long calls waited in line for their turn.",
		Buckets: []float64{.01, .1, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600},
	})
}

func (s *Server) collectMetrics(m metrics.Scrape) {
	s.collectOwnMetrics(m)
	s.collectFillers(m)
	s.config.FrontEnd.CollectMetrics(m)
}

// collectOwnMetrics leaves out those whose labels can have any tenant's name or values.
func (s *Server) collectOwnMetrics(m metrics.Scrape) {
	m.Gauge("build_info", "Always 1; the label has the version.", 1, label("version", s.config.Version))
	m.Flag("ready", "Whether /readyz passes.", s.readiness() == nil)
	m.Gauge("clock_gap_seconds", "How far the wall clock is ahead of server time.", s.clock.Gap().Seconds())

	total, clients := s.engine.Total(), s.commands.Stats()
	for p := range engine.Protocols {
		const help = "Time from a call's arrival until its reply is ready, but for any wait in line."
		m.Latency("decision_duration_seconds", help, s.engine.Latency(p), label("protocol", p.String()))
	}
	m.Counter("commands", "Commands from clients.", total.Commands)
	for a := algorithms.Token; a <= algorithms.Lease; a++ {
		for verdict, n := range total.Decisions[a] {
			m.Counter("decisions", "Decisions, by the algorithm of the limit that bound.", n, label("algorithm", a.String()), label("outcome", engine.Verdict(verdict).String()))
		}
	}
	for _, p := range s.policies.Load().All() {
		for limit, counters := range p.Counts() {
			for o := range policy.Outcomes {
				m.Counter("policy_decisions", "Checks, by the limit that bound; none for an exemption, a ban, a pause or a line.", counters[o].Load(),
					label("policy", p.Name), label("limit", limit), label("outcome", o.String()))
			}
		}
	}
	m.Gauge("waiting_calls", "Calls that are in line at this node.", float64(s.engine.Waiting()))
	s.waits.Collect(m)
	for o := range engine.WaitOutcomes {
		m.Counter("waits", "Waits in line that have ended, and turns that were not collected.", s.engine.WaitsEnded(o), label("outcome", o.String()))
	}
	m.Flag("policies_stale", "Whether the policies file has a mistake, so that older policies are in force.", s.policyFile.isBroken.Load())
	m.Flag("policies_file_differs", "Whether the policies file differs from the policies in force.", s.hasOtherPolicies())
	m.Counter("scripts_with_undeclared_keys", "Runs of scripts that held up all other commands.", clients.Undeclared)
	for name, calls := range s.commands.MissingCommands() {
		m.Counter("unknown_commands", "Calls of commands that rlserver lacks, from scripts and clients.", calls, label("command", name))
	}

	m.Gauge("keys", "Keys, with those that have expired in the last second or so.", float64(s.keyCount()))
	m.Gauge("memory_used_bytes", "Memory of the keys.", float64(s.store.Bytes()))
	m.Gauge("memory_max_bytes", "The bound on that, or 0.", float64(s.MaxMemory()))
	m.Counter("evictions", "Keys dropped to stay within the bound.", s.store.Evictions())
	m.Counter("memory_refusals", "Calls that got OOM for want of room for keys or ids.", s.store.Refusals())
	usage := s.store.Walk(0).Usage()
	m.Gauge("ids", "Ids that are remembered.", float64(usage.Hidden()))
	m.Counter("id_evictions", "Ids forgotten early to stay within the bound, whose repeats are charged again.", s.store.HiddenEvictions())
	m.Counter("id_repeats", "Calls whose id was known, and which spent nothing.", total.Repeats)
	m.Counter("durable_failures", "Durable calls that got IOERR.", s.engine.UnsafeCommits())

	m.Gauge("connections", "Open RESP connections.", float64(clients.Open))
	m.Gauge("connections_max", "The bound on those.", float64(s.config.MaxClients))
	m.Counter("connections_accepted", "RESP connections accepted.", clients.Accepted)
	m.Counter("connections_rejected", "RESP connections refused at the bound.", clients.Rejected)
	m.Counter("unaddressed_visitors", "Visitors for whom a proxy gave no usable address.", s.unaddressed.Load())
	m.Counter("failed_logins", "Wrong or throttled logins.", s.gate.FailedLogins())

	if s.cluster != nil {
		const partitionsHelp = "Partitions of the whole cluster that are not served, have no replica, or are moving."
		status := s.cluster.Status()
		health, nodes := status.Health(), map[string]float64{"up": 0, "leaving": 0, "down": 0}
		for name := range status.State.Members {
			nodes[status.ConditionOf(name)]++
		}
		for condition, n := range nodes {
			m.Gauge("cluster_nodes", "Members of the cluster.", n, label("state", condition))
		}
		m.Gauge("cluster_partitions", partitionsHelp, float64(health.Unserved), label("state", "unserved"))
		m.Gauge("cluster_partitions", partitionsHelp, float64(health.Unprotected), label("state", "without_replica"))
		m.Gauge("cluster_partitions", partitionsHelp, float64(health.Changing), label("state", "moving"))
		const lostHelp = "Partitions of the whole cluster that have lost all of their keys, or recent changes, with a node's directory."
		m.Counter("cluster_partitions_lost", lostHelp, int64(status.State.Lost.All), label("extent", "all"))
		m.Counter("cluster_partitions_lost", lostHelp, int64(status.State.Lost.Recent), label("extent", "recent"))
		m.Gauge("cluster_clock_skew_seconds", "How far this node's clock is ahead of the leader's, at least.", status.Skew.Seconds())
	}
	if storage := s.storage.Load(); storage != nil {
		const lagHelp = "Age of what a crash (write) or a power cut (sync) would lose."
		status := storage.Status()
		m.Flag("storage_failing", "Whether the disk is refusing or stalling writes.", status.Err != nil)
		m.Gauge("storage_lag_seconds", lagHelp, status.WriteLag.Seconds(), label("stage", "write"))
		m.Gauge("storage_lag_seconds", lagHelp, status.SyncLag.Seconds(), label("stage", "sync"))
		m.Gauge("storage_bytes", "Size of the snapshot and the logs.", float64(status.Bytes))
		m.Counter("storage_errors", "Failed writes, fsyncs and snapshots.", status.Errors)
	}
}
