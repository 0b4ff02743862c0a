{{- /* Refuses the values that would install, and then not work. */}}
{{- $name := include "rlserver.name" . }}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,51}$" $name) }}
{{- fail (printf "the name %s must begin with a letter, and have up to 52 letters, digits and hyphens: choose another for the release" $name) }}
{{- end }}
{{- with .Values }}
{{- $_ := include "rlserver.quantity" .storage.size }}
{{- if and (hasKey . "enabled") (not .enabled) }}
{{- fail "enabled: false works only in a parent chart whose dependency has condition: rlserver.enabled" }}
{{- else if eq (int .replicas) 2 }}
{{- fail "replicas must be 1, or 3 or more: a cluster of two stops when either node does" }}
{{- else if and .policies.text .policies.configMap }}
{{- fail "give policies.text or policies.configMap, not both" }}
{{- else if and .envoy.files .envoy.configMap }}
{{- fail "give envoy.files or envoy.configMap, not both" }}
{{- else if and .grpc.enabled (not (or .envoy.files .envoy.configMap)) }}
{{- fail "grpc.enabled needs envoy.files or envoy.configMap" }}
{{- else if and .tls.clientCASecret (not .tls.secret) }}
{{- fail "tls.clientCASecret needs tls.secret" }}
{{- else if and (not .auth.enabled) (or .auth.passwordSecret .auth.usersSecret) }}
{{- fail "auth.passwordSecret and auth.usersSecret need auth.enabled" }}
{{- else if and .serviceMonitor.enabled .tls.secret (not .serviceMonitor.tlsConfig) }}
{{- fail "with tls.secret, Prometheus needs serviceMonitor.tlsConfig" }}
{{- else if and .auth.usersSecret (include "rlserver.metricsSecret" $) }}
{{- fail "with auth.usersSecret, Prometheus needs serviceMonitor.loginSecret, for one of those users with the metrics role" }}
{{- end }}
{{- end }}
{{- /* The number of pods cannot tell, since kubectl may have scaled them to 0. */}}
{{- with lookup "v1" "Service" .Release.Namespace (printf "%s-pods" $name) }}
{{- $wasCluster := false }}
{{- range .spec.ports }}{{ if eq .name "cluster" }}{{ $wasCluster = true }}{{ end }}{{ end }}
{{- if ne $wasCluster (gt (int $.Values.replicas) 1) }}
{{- fail "a release cannot change between one server and a cluster: install another, and restore a backup into it" }}
{{- end }}
{{- end }}
