# A cluster with everything that the chart offers.
replicas: 5
image: {repository: registry.example.com/rlserver, tag: "1.0", pullPolicy: Always, pullSecrets: [registry]}
auth: {passwordSecret: password, usersSecret: users}
tls: {secret: server, clientCASecret: clients}
policies:
  text: |
    login: {limits: {tries: log 5 1m}}
grpc: {enabled: true}
envoy:
  files:
    edge.yaml: |
      domain: edge
      descriptors: [{key: remote_address, rate_limit: {unit: minute, requests_per_unit: 60}}]
cluster: {secret: nodes, zoneField: spec.nodeName, whenUnspreadable: DoNotSchedule, domain: example.internal}
service: {type: LoadBalancer, annotations: {example.com/internal: "true"}, ports: {resp: 6380, http: 443, grpc: 9001}}
storage: {size: 10Gi, className: fast}
serviceMonitor: {enabled: true, labels: {release: prometheus}, loginSecret: scraper, tlsConfig: {serverName: rlserver}}
shutdown: {delaySeconds: 10, graceSeconds: 120}
extraArgs: [--trusted-proxies=10.0.0.0/8]
extraEnv: [{name: GOGC, value: "50"}]
podAnnotations: {example.com/team: edge}
podLabels: {tier: "1"}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}]
priorityClassName: system-cluster-critical
