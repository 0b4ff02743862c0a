{{/* These ask Kubernetes how the release is now. They find nothing if Helm has no cluster to ask. */}}

{{/*
The JSON of the release's pods or claims, by ordinal. It takes a list of the root, the kind, and
what their names have before the release's.
*/}}
{{- define "rlserver.liveObjects" -}}
{{- $root := first . }}
{{- $prefix := printf "%s%s-" (last .) (include "rlserver.name" $root) }}
{{- $objects := dict }}
{{- range (lookup "v1" (index . 1) $root.Release.Namespace "").items }}
{{- if regexMatch (printf "^%s[0-9]+$" $prefix) .metadata.name }}
{{- $_ := set $objects (trimPrefix $prefix .metadata.name) . }}
{{- end }}
{{- end }}
{{- toJson $objects }}
{{- end }}

{{/* How many pods the release has. An upgrade that was cut short may have left them without their StatefulSet. */}}
{{- define "rlserver.liveReplicas" -}}
{{- $set := lookup "apps/v1" "StatefulSet" .Release.Namespace (include "rlserver.name" .) }}
{{- $replicas := dig "spec" "replicas" 0 $set }}
{{- if and .Release.IsUpgrade (not $set) }}
{{- range $ordinal, $_ := include "rlserver.liveObjects" (list . "Pod" "") | fromJson }}
{{- $replicas = max $replicas (add1 $ordinal) }}
{{- end }}
{{- end }}
{{- $replicas }}
{{- end }}

{{/* Empty unless the pod that it takes is ready. */}}
{{- define "rlserver.isReady" -}}
{{- range dig "status" "conditions" list . }}
{{- if and (eq .type "Ready") (eq .status "True") }}true{{ end }}
{{- end }}
{{- end }}

{{/*
The names of the pods that are out of date and not ready, unless a rolling update would mend them. It
waits for each new pod to be ready, which none can be while too many of the old ones are broken.
*/}}
{{- define "rlserver.stuckPods" -}}
{{- $checksum := include "rlserver.podTemplate" . | sha256sum }}
{{- $stuck := list }}
{{- range include "rlserver.liveObjects" (list . "Pod" "") | fromJson }}
{{- $isCurrent := eq (dig "metadata" "annotations" "rlserver/template-checksum" "" .) $checksum }}
{{- if not (or $isCurrent (include "rlserver.isReady" .)) }}
{{- $stuck = append $stuck .metadata.name }}
{{- end }}
{{- end }}
{{- /* The update begins with the last pod. From 1.35 on, it may not begin while a pod is not ready. */}}
{{- $last := printf "%s-%d" (include "rlserver.name" .) (sub .Values.replicas 1) }}
{{- $isMendedAnyway := and (eq (join "," $stuck) $last) (semverCompare "<1.35.0-0" .Capabilities.KubeVersion.Version) }}
{{- if not $isMendedAnyway }}{{ join "," $stuck }}{{ end }}
{{- end }}

{{/* Empty unless another than Helm has set the replicas of the StatefulSet that it takes. */}}
{{- define "rlserver.wasScaledByHand" -}}
{{- range .metadata.managedFields }}
{{- if and (hasKey (dig "fieldsV1" "f:spec" dict .) "f:replicas") (not (hasPrefix "helm" .manager)) }}true{{ end }}
{{- end }}
{{- end }}
