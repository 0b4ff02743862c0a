{{- /*
Kubernetes refuses to change a StatefulSet's volumes, never replaces pods that are stuck, and makes
Helm 4 fail on a number of replicas that kubectl has set. In those cases this Job deletes the
StatefulSet, and Helm creates another, which adopts the pods that are left.
*/}}
{{- if .Release.IsUpgrade }}
{{- $name := include "rlserver.name" . }}
{{- $set := lookup "apps/v1" "StatefulSet" .Release.Namespace $name }}
{{- $replicas := int .Values.replicas }}
{{- $size := .Values.storage.size }}

{{- $isRescaled := false }}
{{- $isNewStorage := false }}
{{- $isGrowing := false }}
{{- with $set }}
{{- $isRescaled = and (ne (int .spec.replicas) $replicas) (include "rlserver.wasScaledByHand" .) }}
{{- $was := (first .spec.volumeClaimTemplates).spec }}
{{- $isSameClass := eq ($was.storageClassName | default "") ($.Values.storage.className | default "") }}
{{- $isSameSize := eq (include "rlserver.quantity" $was.resources.requests.storage) (include "rlserver.quantity" $size) }}
{{- $isNewStorage = not (and $isSameClass $isSameSize) }}
{{- $isGrowing = and $isSameClass (include "rlserver.isLess" (list $was.resources.requests.storage $size)) }}
{{- end }}

{{- $small := list }}
{{- $unbound := list }}
{{- if or $isNewStorage (not $set) }}
{{- range $ordinal, $claim := include "rlserver.liveObjects" (list . "PersistentVolumeClaim" "data-") | fromJson }}
{{- $isSmall := include "rlserver.isLess" (list $claim.spec.resources.requests.storage $size) }}
{{- if not $claim.spec.volumeName }}
{{- $unbound = append $unbound $claim.metadata.name }}
{{- else if and $isGrowing $isSmall (lt (int $ordinal) $replicas) }}
{{- $small = append $small $claim.metadata.name }}
{{- end }}
{{- end }}
{{- end }}

{{- $stuck := include "rlserver.stuckPods" . | splitList "," | compact }}

{{- if or $isRescaled $isNewStorage $unbound $stuck }}
{{- $hook := printf "%s-prepare" $name }}
{{- /* Helm runs a Job after the other kinds of the same weight, and all of these after a scale-down. */}}
{{- $annotations := dict "helm.sh/hook" "pre-upgrade" "helm.sh/hook-weight" "1"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $metadata := dict "name" $hook "labels" (include "rlserver.labels" . | fromYaml) "annotations" $annotations }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
# A rule with no names would be for every object.
rules:
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, delete], resourceNames: [{{ $name }}]}
  {{- with $stuck }}
  - {apiGroups: [""], resources: [pods], verbs: [get, delete], resourceNames: {{ toJson . }}}
  {{- end }}
  {{- with $small }}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [patch], resourceNames: {{ toJson . }}}
  {{- end }}
  {{- with $unbound }}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, delete], resourceNames: {{ toJson . }}}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $hook }}}
subjects:
  - {kind: ServiceAccount, name: {{ $hook }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  backoffLimit: 1
  # It must not run once Helm has stopped waiting, which by default is after five minutes.
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{- include "rlserver.jobLabels" . | nindent 8 }}
    spec:
      {{- include "rlserver.pod" . | nindent 6 }}
      serviceAccountName: {{ $hook }}
      automountServiceAccountToken: true
      restartPolicy: Never
      containers:
        - {{ include "rlserver.container" . | indent 10 | trim }}
          args:
            - helm-hook
            - --namespace={{ .Release.Namespace }}
            - --stateful-set={{ $name }}
            - --size={{ $size }}
            {{- range $flag, $names := dict "small-claims" $small "unbound-claims" $unbound "stuck-pods" $stuck }}
            {{- with $names }}
            - --{{ $flag }}={{ join "," . }}
            {{- end }}
            {{- end }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 64Mi}
{{- end }}
{{- end }}
