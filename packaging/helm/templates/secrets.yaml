{{- /*
A Secret's value is drawn once, and an upgrade keeps it. The Secret stays even when the values name
another Secret, since the pods and their clients still need it if that turns out to be a mistake.
*/}}
{{- $isNeeded := dict
  "password" (and .Values.auth.enabled (not .Values.auth.passwordSecret))
  "metrics" (include "rlserver.metricsSecret" .)
  "cluster" (and (include "rlserver.isCluster" .) (not .Values.cluster.secret)) }}
{{- range $suffix, $key := dict "password" "password" "metrics" "password" "cluster" "secret" }}
{{- $name := printf "%s-%s" (include "rlserver.name" $) $suffix }}
{{- $live := lookup "v1" "Secret" $.Release.Namespace $name }}
{{- $isOurs := dig "metadata" "labels" "helm.sh/chart" "" $live | regexMatch (printf "^%s-[0-9]" $.Chart.Name) }}
{{- if or (get $isNeeded $suffix) $isOurs }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "rlserver.labels" $ | nindent 4 }}
data:
  {{- $value := dig "data" $key (randAlphaNum 40 | b64enc) $live }}
  {{ $key }}: {{ quote $value }}
  {{- if eq $suffix "metrics" }}
  username: {{ b64enc "prometheus" }}
  users.yaml: {{ b64dec $value | sha256sum | printf "prometheus: {password: 'sha256:%s', role: metrics}" | b64enc }}
  {{- end }}
{{- end }}
{{- end }}
