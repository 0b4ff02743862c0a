{{- define "rlserver.name" -}}
{{ .Release.Name }}{{ if not (contains "rlserver" .Release.Name) }}-rlserver{{ end }}
{{- end }}

{{/* Empty for a single server. */}}
{{- define "rlserver.isCluster" -}}
{{ if gt (int .Values.replicas) 1 }}true{{ end }}
{{- end }}

{{/* The DNS name of a pod. It takes a list of the root and the pod's name. */}}
{{- define "rlserver.host" -}}
{{ $root := first . -}}
{{ last . }}.{{ include "rlserver.name" $root }}-pods.{{ $root.Release.Namespace }}.svc.{{ $root.Values.cluster.domain }}
{{- end }}

{{/* The name of a node of the cluster. It takes a list of the root and the pod's ordinal. */}}
{{- define "rlserver.node" -}}
{{ include "rlserver.host" (list (first .) (printf "%s-%d" (include "rlserver.name" (first .)) (last .))) }}:7379
{{- end }}

{{- define "rlserver.selector" -}}
app.kubernetes.io/name: rlserver
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rlserver.labels" -}}
{{ include "rlserver.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "rlserver.passwordSecret" -}}
{{ .Values.auth.passwordSecret | default (printf "%s-password" (include "rlserver.name" .)) }}
{{- end }}

{{- define "rlserver.clusterSecret" -}}
{{ .Values.cluster.secret | default (printf "%s-cluster" (include "rlserver.name" .)) }}
{{- end }}

{{/* The Secret with a user for Prometheus and its login. Empty unless the chart is to make one. */}}
{{- define "rlserver.metricsSecret" -}}
{{ if and .Values.serviceMonitor.enabled .Values.auth.enabled (not .Values.serviceMonitor.loginSecret) -}}
{{ include "rlserver.name" . }}-metrics
{{- end }}
{{- end }}

{{/* These two are empty if there are no such files. */}}
{{- define "rlserver.policiesConfigMap" -}}
{{ if .Values.policies.text }}{{ include "rlserver.name" . }}-policies{{ else }}{{ .Values.policies.configMap | default "" }}{{ end }}
{{- end }}

{{- define "rlserver.envoyConfigMap" -}}
{{ if .Values.envoy.files }}{{ include "rlserver.name" . }}-envoy{{ else }}{{ .Values.envoy.configMap | default "" }}{{ end }}
{{- end }}

{{/* On machines that have no zone, the scheduler ignores both spread constraints, but not this. */}}
{{- define "rlserver.defaultAffinity" -}}
{{- if include "rlserver.isCluster" . -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {{- include "rlserver.selector" . | nindent 12 }}
{{- end }}
{{- end }}

{{/* What the spec of every pod has. */}}
{{- define "rlserver.pod" -}}
# The variables for a Service named rlserver would be taken for flags.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. */}}
{{- define "rlserver.container" -}}
name: rlserver
image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The labels of a Job's pod, which the Services and the disruption budget must not select. */}}
{{- define "rlserver.jobLabels" -}}
{{- $own := dict "app.kubernetes.io/name" "rlserver-hook" "app.kubernetes.io/instance" .Release.Name }}
{{- merge $own (.Values.podLabels | default dict) | toYaml }}
{{- end }}
