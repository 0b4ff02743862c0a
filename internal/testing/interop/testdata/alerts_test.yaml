# For "promtool test rules". Each case has a time at which its alert is quiet, and one at which it fires.
rule_files: [../../../../examples/alerts.yaml]
tests:
  - name: A server that does not answer
    interval: 1m
    input_series:
      - {series: 'up{job="rlserver",instance="a"}', values: 1x4 0x20}
    alert_rule_test:
      - {alertname: RlserverDown, eval_time: 4m}
      - alertname: RlserverDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: rlserver, instance: a}
            exp_annotations: {summary: "a is not serving, so its callers fail open or closed."}
  - name: A server that is not ready
    interval: 1m
    input_series:
      - {series: 'up{job="rlserver",instance="a"}', values: 1x25}
      - {series: 'rlserver_ready{job="rlserver",instance="a"}', values: 1x4 0x20}
    alert_rule_test:
      - {alertname: RlserverDown, eval_time: 4m}
      - alertname: RlserverDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: rlserver, instance: a}
            exp_annotations: {summary: "a is not serving, so its callers fail open or closed."}
  - name: A job that has lost its targets
    interval: 1m
    input_series:
      - {series: 'up{job="rlserver",instance="a"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: RlserverAbsent, eval_time: 4m}
      - alertname: RlserverAbsent
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job: rlserver}
            exp_annotations: {summary: "Prometheus knows of no rlserver, so no other alert can fire."}
  - name: A full disk
    interval: 1m
    input_series:
      - {series: 'rlserver_storage_failing{job="rlserver",instance="a"}', values: 0x4 1x20}
    alert_rule_test:
      - {alertname: RlserverStorageFailing, eval_time: 6m}
      - alertname: RlserverStorageFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: rlserver, instance: a}
            exp_annotations: {summary: "a cannot keep its disk up to date, so a crash would lose more than promised."}
  - name: A slow disk
    interval: 1m
    input_series:
      - {series: 'rlserver_storage_lag_seconds{job="rlserver",instance="a",stage="sync"}', values: 1x4 3x20}
    alert_rule_test:
      - {alertname: RlserverStorageFailing, eval_time: 6m}
      - alertname: RlserverStorageFailing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: rlserver, instance: a, stage: sync}
            exp_annotations: {summary: "a cannot keep its disk up to date, so a crash would lose more than promised."}
  - name: Memory that fills up
    interval: 1m
    input_series:
      - {series: 'rlserver_memory_used_bytes{job="rlserver",instance="a"}', values: 50x14 90x20}
      - {series: 'rlserver_memory_max_bytes{job="rlserver",instance="a"}', values: 100x35}
    alert_rule_test:
      - {alertname: RlserverMemoryNearlyFull, eval_time: 20m}
      - alertname: RlserverMemoryNearlyFull
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "The keys of a take over 80% of --maxmemory."}
  - name: One burst of evictions
    interval: 1m
    input_series:
      - {series: 'rlserver_evictions_total{job="rlserver",instance="a"}', values: 0x40 500000x40}
    alert_rule_test:
      - {alertname: RlserverEvicting, eval_time: 40m}
      - alertname: RlserverEvicting
        eval_time: 42m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "a has evicted keys, which start afresh."}
  - name: A burst before the first scrape
    interval: 1m
    input_series:
      - {series: 'rlserver_evictions_total{job="rlserver",instance="a"}', values: 500000x60}
    alert_rule_test:
      - {alertname: RlserverEvicting, eval_time: 45m}
      - alertname: RlserverEvicting
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "a has evicted keys, which start afresh."}
  - name: Ids are evicted, and durable calls fail for long
    interval: 1m
    input_series:
      - {series: 'rlserver_id_evictions_total{job="rlserver",instance="a"}', values: 0x9 5x20}
      - {series: 'rlserver_durable_failures_total{job="rlserver",instance="a"}', values: 0x9 1+3x20}
    alert_rule_test:
      - {alertname: RlserverEvictingIds, eval_time: 9m}
      - alertname: RlserverEvictingIds
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "a has evicted ids, whose repeats are charged again."}
      - {alertname: RlserverDurableCallsFailing, eval_time: 12m}
      - alertname: RlserverDurableCallsFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, job: rlserver, instance: a}
            exp_annotations: {summary: "a cannot make spends durable: look at its disk and its replicas."}
  - name: Many connections
    interval: 1m
    input_series:
      - {series: 'rlserver_connections{job="rlserver",instance="a"}', values: 50x9 90x20}
      - {series: 'rlserver_connections_max{job="rlserver",instance="a"}', values: 100x30}
    alert_rule_test:
      - {alertname: RlserverConnectionsNearlyFull, eval_time: 12m}
      - alertname: RlserverConnectionsNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "a has over 80% of the connections that it may."}
  - name: One burst of refusals
    interval: 1m
    input_series:
      - {series: 'rlserver_connections_rejected_total{job="rlserver",instance="a"}', values: 0x9 7x20}
    alert_rule_test:
      - {alertname: RlserverRefusingConnections, eval_time: 9m}
      - alertname: RlserverRefusingConnections
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "a has refused connections."}
  - name: A mistake in the policies
    interval: 1m
    input_series:
      - {series: 'rlserver_policies_stale{job="rlserver",instance="a"}', values: 0x4 1x20}
    alert_rule_test:
      - {alertname: RlserverPoliciesStale, eval_time: 8m}
      - alertname: RlserverPoliciesStale
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "The policies file of a has a mistake, and its next start would fail."}
  - name: A file that was left behind
    interval: 1m
    input_series:
      - {series: 'rlserver_policies_file_differs{job="rlserver",instance="a"}', values: 0x4 1x40}
    alert_rule_test:
      - {alertname: RlserverPoliciesDiffer, eval_time: 20m}
      - alertname: RlserverPoliciesDiffer
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "The policies file of a is not what is in force."}
  - name: A stale password
    interval: 1m
    input_series:
      - {series: 'rlserver_failed_logins_total{job="rlserver",instance="a"}', values: 0+1x20 80+60x30}
    alert_rule_test:
      - {alertname: RlserverLoginsFailing, eval_time: 20m}
      - alertname: RlserverLoginsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "A client of a has a stale password, or is guessing."}
  - name: A wall clock that was set back
    interval: 1m
    input_series:
      - {series: 'rlserver_clock_gap_seconds{job="rlserver",instance="a"}', values: 0x14 -9x20}
    alert_rule_test:
      - {alertname: RlserverClockOff, eval_time: 14m}
      - alertname: RlserverClockOff
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver, instance: a}
            exp_annotations: {summary: "The time of a differs from its wall clock, or from the leader's."}
  - name: Half of the calls denied
    interval: 1m
    input_series:
      - {series: 'rlserver_decisions_total{job="rlserver",instance="a",outcome="allowed"}', values: 0+100x60}
      - {series: 'rlserver_decisions_total{job="rlserver",instance="a",outcome="denied"}', values: 0+1x20 120+100x39}
    alert_rule_test:
      - {alertname: RlserverManyDenials, eval_time: 20m}
      - alertname: RlserverManyDenials
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver}
            exp_annotations: {summary: "Over a quarter of decisions are denials: an attack, or a limit set too low."}
  - name: Keys that are down
    interval: 1m
    input_series:
      - {series: 'rlserver_cluster_partitions{job="rlserver",instance="a",state="unserved"}', values: 0x4 26x20}
    alert_rule_test:
      - {alertname: RlserverPartitionsUnserved, eval_time: 4m}
      - alertname: RlserverPartitionsUnserved
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: rlserver}
            exp_annotations: {summary: "26 of 256 partitions have no node that is up."}
  - name: A node that stays down
    interval: 1m
    input_series:
      - {series: 'rlserver_cluster_nodes{job="rlserver",instance="a",state="down"}', values: 0x4 1x20}
    alert_rule_test:
      - {alertname: RlserverPartitionsWithoutReplica, eval_time: 10m}
      - alertname: RlserverPartitionsWithoutReplica
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: rlserver}
            exp_annotations: {summary: "The cluster may not survive another failure."}
  - name: A loss that shows after all nodes were down
    interval: 1m
    input_series:
      - {series: 'rlserver_cluster_partitions_lost_total{job="rlserver",instance="a",extent="all"}', values: 0x4 _x60 26x10}
    alert_rule_test:
      - {alertname: RlserverPartitionsLost, eval_time: 4m}
      - alertname: RlserverPartitionsLost
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: critical, job: rlserver, extent: all}
            exp_annotations: {summary: "Partitions have lost all changes with a node's directory: see rlserver cluster status."}
  - name: A gateway that is set up wrongly
    interval: 1m
    input_series:
      - {series: 'rlserver_envoy_rules_stale{instance="a"}', values: 0x4 1x20}
      - {series: 'ratelimit_service_rate_limit_domain_not_found{instance="a",domain="typo"}', values: 0x4 1+60x20}
      - {series: 'rlserver_unaddressed_visitors_total{instance="a"}', values: 0x4 1+60x20}
    alert_rule_test:
      - {alertname: RlserverEnvoyRulesStale, eval_time: 4m}
      - {alertname: RlserverEnvoyDomainUnknown, eval_time: 4m}
      - {alertname: RlserverVisitorsWithoutAddress, eval_time: 4m}
      - alertname: RlserverEnvoyRulesStale
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has older rules for Envoy: the new ones have a mistake, or their control plane is out of reach."}
      - alertname: RlserverEnvoyDomainUnknown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, domain: typo}
            exp_annotations: {summary: "Envoy asks a about a domain that has no rules, so its requests pass."}
      - alertname: RlserverVisitorsWithoutAddress
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A proxy tells a no address of its visitors, so they share one limit."}
  - name: Calls that turn slow, and recover
    interval: 1m
    input_series:
      - {series: 'rlserver_decision_duration_seconds_count{job="rlserver",protocol="resp"}', values: 0+100x120}
      - {series: 'rlserver_decision_duration_seconds_bucket{job="rlserver",protocol="resp",le="0.025"}', values: 0+100x60 6000x19 6100+100x39}
    alert_rule_test:
      - {alertname: RlserverSlow, eval_time: 63m}
      - alertname: RlserverSlow
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: critical, job: rlserver, protocol: resp}
            exp_annotations: {summary: "Many calls over resp take over 25 ms: look at the disks and the links between nodes."}
      - {alertname: RlserverSlow, eval_time: 90m}
