{{/* The number that a quantity such as 250m, 1.5Gi or 1e9 stands for. */}}
{{- define "rlserver.quantity" -}}
{{- $text := toString . }}
{{- $number := regexFind `^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?` $text }}
{{- $units := dict "n" 1e-9 "u" 1e-6 "m" 1e-3 "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18
  "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60 }}
{{- $unit := get $units (trimPrefix $number $text) }}
{{- if not (and $number $unit) }}
{{- fail (printf "%s is not a quantity: write one such as 512Mi, 2Gi or 250m" $text) }}
{{- end }}
{{- mulf $number $unit }}
{{- end }}

{{/* Empty unless the first of a list of two quantities is the smaller. */}}
{{- define "rlserver.isLess" -}}
{{- $first := include "rlserver.quantity" (first .) | float64 }}
{{- $second := include "rlserver.quantity" (last .) | float64 }}
{{- if lt $first $second }}true{{ end }}
{{- end }}

{{/* The server's resources, with no request above its limit. */}}
{{- define "rlserver.resources" -}}
{{- $resources := .Values.resources | default dict }}
{{- $limits := $resources.limits | default dict }}
{{- $requests := $resources.requests | default dict | deepCopy }}
{{- range $resource, $limit := $limits }}
{{- if and $limit (include "rlserver.isLess" (list $limit (get $requests $resource | default 0))) }}
{{- $_ := set $requests $resource $limit }}
{{- end }}
{{- end -}}
requests: {{ toJson $requests }}
{{- range $field, $value := omit $resources "requests" }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
