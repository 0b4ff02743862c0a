# docs/kubernetes.md explains these.

# 1 is a single server, and 3 or more are a cluster. A release cannot change from one to the other.
replicas: 1

image:
  # Build the Dockerfile, and push it to a registry that your nodes can reach.
  repository: rlserver
  tag: latest
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

auth:
  # With false, whoever can connect can reset any limit.
  enabled: true
  # A Secret with the key "password". By default the chart makes one, with a random password.
  passwordSecret: ""
  # A Secret with the key "users.yaml".
  usersSecret: ""

tls:
  # A Secret with the keys "tls.crt" and "tls.key". It turns on TLS for every port of the Service.
  secret: ""
  # A Secret with the key "ca.crt". Clients then need a certificate from that authority.
  clientCASecret: ""

policies:
  # The text of a policies file, as from --set-file policies.text=policies.yaml.
  text: ""
  # Or a ConfigMap of your own, with the key "policies.yaml".
  configMap: ""

grpc:
  # Serve Envoy's rate-limit service. It needs the files below.
  enabled: false

envoy:
  # The text of each of that service's files, by its name.
  files: {}
  # Or a ConfigMap of your own that holds them.
  configMap: ""

cluster:
  # A Secret with the key "secret", which the nodes share. By default the chart makes one.
  secret: ""
  # The field of the pod that names its zone. Kubernetes sets this label from 1.35 on.
  zoneField: metadata.labels['topology.kubernetes.io/zone']
  # ScheduleAnyway prefers an even spread over zones and machines. DoNotSchedule insists on it,
  # and uses only machines that have a zone.
  whenUnspreadable: ScheduleAnyway
  # The DNS suffix of your Kubernetes cluster. It is part of each node's name, so it cannot change.
  domain: cluster.local

service:
  type: ClusterIP
  annotations: {}
  ports: {resp: 6379, http: 8080, grpc: 8081}

# An upgrade grows the volumes to a larger size. A smaller size or another class is only for new volumes.
storage:
  size: 2Gi
  # By default, your cluster's default class.
  className: ""

serviceMonitor:
  # It needs the Prometheus Operator.
  enabled: false
  labels: {}
  interval: 30s
  # A Secret with the keys "username" and "password", of a user with the metrics role. It is required
  # with auth.usersSecret. By default the chart makes such a user.
  loginSecret: ""
  # The operator's tlsConfig. It is required with tls.secret.
  tlsConfig: {}

# Keys may take half of the memory limit, unless extraArgs has --maxmemory. A request that is above
# its limit is lowered to it, and Kubernetes takes the limit for one that is missing.
resources:
  requests: {cpu: 250m}
  limits: {memory: 512Mi}

shutdown:
  # How long a node of a cluster goes on as usual, while the Service stops sending it clients.
  delaySeconds: 5
  # How long it then has to hand its keys over (up to 20 s), close (3 s) and save.
  graceSeconds: 55

# Further flags, such as --trusted-proxies=10.0.0.0/8.
extraArgs: []
extraEnv: []

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  # A new volume belongs to root, and the image's user could not write to it.
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
# A cluster's pods also prefer machines of their own, unless this has other preferred anti-affinities.
affinity: {}
priorityClassName: ""
