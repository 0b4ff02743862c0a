{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "rlserver.name" . }}
  labels: {{- merge (dict) (.Values.serviceMonitor.labels | default dict) (include "rlserver.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  # Only one of the two Services, or each pod would be scraped twice.
  selector:
    matchLabels:
      {{- include "rlserver.selector" . | nindent 6 }}
      app.kubernetes.io/component: pods
  # The example alerts look for job="rlserver".
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: http
      path: /metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
      {{- if .Values.tls.secret }}
      scheme: https
      tlsConfig: {{- toYaml .Values.serviceMonitor.tlsConfig | nindent 8 }}
      {{- end }}
      {{- with .Values.serviceMonitor.loginSecret | default (include "rlserver.metricsSecret" .) }}
      basicAuth:
        username: {name: {{ quote . }}, key: username}
        password: {name: {{ quote . }}, key: password}
      {{- end }}
{{- end }}
