# Prometheus rules. They expect the scrape job to be named rlserver.
groups:
  - name: rlserver
    rules:
      - alert: RlserverDown
        expr: up{job="rlserver"} == 0 or rlserver_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is not serving, so its callers fail open or closed."}
      - alert: RlserverAbsent
        expr: absent(up{job="rlserver"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Prometheus knows of no rlserver, so no other alert can fire."}
      - alert: RlserverStorageFailing
        expr: rlserver_storage_failing == 1 or rlserver_storage_lag_seconds{stage="sync"} > 2
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot keep its disk up to date, so a crash would lose more than promised."}
      - alert: RlserverMemoryNearlyFull
        expr: rlserver_memory_used_bytes / (rlserver_memory_max_bytes > 0) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The keys of {{ $labels.instance }} take over 80% of --maxmemory."}
      - alert: RlserverEvicting
        # One burst is enough. The second half sees one that came before the first scrape.
        expr: increase(rlserver_evictions_total[30m]) > 0 or (rlserver_evictions_total > 0 unless rlserver_evictions_total offset 30m)
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has evicted keys, which start afresh."}
      - alert: RlserverEvictingIds
        expr: increase(rlserver_id_evictions_total[30m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has evicted ids, whose repeats are charged again."}
      - alert: RlserverRefusingForMemory
        expr: increase(rlserver_memory_refusals_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} is refusing calls for want of memory: its log says whose."}
      - alert: RlserverDurableCallsFailing
        expr: increase(rlserver_durable_failures_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot make spends durable: look at its disk and its replicas."}
      - alert: RlserverConnectionsNearlyFull
        expr: rlserver_connections / rlserver_connections_max > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has over 80% of the connections that it may."}
      - alert: RlserverRefusingConnections
        expr: increase(rlserver_connections_rejected_total[30m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has refused connections."}
      - alert: RlserverPoliciesStale
        expr: rlserver_policies_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The policies file of {{ $labels.instance }} has a mistake, and its next start would fail."}
      - alert: RlserverPoliciesDiffer
        expr: rlserver_policies_file_differs == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The policies file of {{ $labels.instance }} is not what is in force."}
      - alert: RlserverEnvoyRulesStale
        expr: rlserver_envoy_rules_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has older rules for Envoy: the new ones have a mistake, or their control plane is out of reach."}
      - alert: RlserverEnvoyDomainUnknown
        expr: rate(ratelimit_service_rate_limit_domain_not_found[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Envoy asks {{ $labels.instance }} about a domain that has no rules, so its requests pass."}
      - alert: RlserverVisitorsWithoutAddress
        expr: rate(rlserver_unaddressed_visitors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A proxy tells {{ $labels.instance }} no address of its visitors, so they share one limit."}
      - alert: RlserverLoginsFailing
        expr: rate(rlserver_failed_logins_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A client of {{ $labels.instance }} has a stale password, or is guessing."}
      - alert: RlserverClockOff
        expr: abs(rlserver_clock_gap_seconds) > 5 or abs(rlserver_cluster_clock_skew_seconds) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The time of {{ $labels.instance }} differs from its wall clock, or from the leader's."}
      - alert: RlserverManyDenials
        expr: sum by (job) (rate(rlserver_decisions_total{outcome="denied"}[5m])) / sum by (job) (rate(rlserver_decisions_total[5m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over a quarter of decisions are denials: an attack, or a limit set too low."}
      - alert: RlserverSlow
        # For an objective of 99% within 25 ms. At this rate, an hour uses a fiftieth of a month's allowance.
        expr: >
          1 - sum by (job, protocol) (rate(rlserver_decision_duration_seconds_bucket{le="0.025"}[1h]))
          / sum by (job, protocol) (rate(rlserver_decision_duration_seconds_count[1h])) > 0.144
          and 1 - sum by (job, protocol) (rate(rlserver_decision_duration_seconds_bucket{le="0.025"}[5m]))
          / sum by (job, protocol) (rate(rlserver_decision_duration_seconds_count[5m])) > 0.144
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Many calls over {{ $labels.protocol }} take over 25 ms: look at the disks and the links between nodes."}
      - alert: RlserverPartitionsUnserved
        expr: max by (job) (rlserver_cluster_partitions{state="unserved"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} of 256 partitions have no node that is up."}
      - alert: RlserverPartitionsWithoutReplica
        expr: max by (job) (rlserver_cluster_partitions{state="without_replica"}) > 0 or max by (job) (rlserver_cluster_nodes{state="down"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The cluster may not survive another failure."}
      - alert: RlserverPartitionsLost
        # A loss comes to light as nodes start, so this compares across their restarts.
        expr: >
          max by (job, extent) (rlserver_cluster_partitions_lost_total)
          > min by (job, extent) (min_over_time(rlserver_cluster_partitions_lost_total[1d]))
        labels: {severity: critical}
        annotations: {summary: "Partitions have lost {{ $labels.extent }} changes with a node's directory: see rlserver cluster status."}
