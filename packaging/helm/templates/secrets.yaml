{{- /*
Each key's Secret. Its value is drawn once, and an upgrade keeps it. It stays even when the values name
another Secret, since the pods and their clients still need it if that turns out to be a mistake.
*/}}
{{- $isNeeded := dict
  "password" (and .Values.auth.enabled (not .Values.auth.passwordSecret))
  "secret" (and (include "rlserver.isCluster" .) (not .Values.cluster.secret)) }}
{{- range $key, $suffix := dict "password" "password" "secret" "cluster" }}
{{- $name := printf "%s-%s" (include "rlserver.name" $) $suffix }}
{{- $live := lookup "v1" "Secret" $.Release.Namespace $name }}
{{- $isOurs := dig "metadata" "labels" "helm.sh/chart" "" $live | regexMatch (printf "^%s-[0-9]" $.Chart.Name) }}
{{- if or (get $isNeeded $key) $isOurs }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "rlserver.labels" $ | nindent 4 }}
data:
  {{ $key }}: {{ dig "data" $key (randAlphaNum 40 | b64enc) $live | quote }}
{{- end }}
{{- end }}
