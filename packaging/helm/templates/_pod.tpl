{{/* The servers' pod. Nothing in it depends on the number of pods, so scaling restarts none. */}}
{{- define "rlserver.podTemplate" -}}
{{- $isCluster := include "rlserver.isCluster" . }}
{{- $policies := include "rlserver.policiesConfigMap" . }}
{{- $envoy := include "rlserver.envoyConfigMap" . }}
{{- $users := .Values.auth.usersSecret | default (include "rlserver.metricsSecret" .) }}
{{- /* Each is mounted whole at /etc/rlserver/NAME, since a subPath would never be updated. */}}
{{- $secrets := dict "users" $users "tls" .Values.tls.secret "client-ca" .Values.tls.clientCASecret }}
{{- if .Values.auth.enabled }}{{ $_ := set $secrets "password" (include "rlserver.passwordSecret" .) }}{{ end }}
{{- if $isCluster }}{{ $_ := set $secrets "cluster" (include "rlserver.clusterSecret" .) }}{{ end }}
{{- $configMaps := dict "policies" $policies "envoy" $envoy }}
{{- $delay := ternary (int .Values.shutdown.delaySeconds) 0 (eq $isCluster "true") -}}
metadata:
  labels: {{- merge (include "rlserver.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- include "rlserver.pod" . | nindent 2 }}
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: {{ add $delay .Values.shutdown.graceSeconds }}
  {{- with merge (dict) (.Values.affinity | default dict) (include "rlserver.defaultAffinity" . | fromYaml) }}
  affinity: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if $isCluster }}
  topologySpreadConstraints:
    {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: {{ $.Values.cluster.whenUnspreadable }}
      labelSelector:
        matchLabels: {{- include "rlserver.selector" $ | nindent 10 }}
    {{- end }}
  {{- end }}
  containers:
    - {{ include "rlserver.container" . | indent 6 | trim }}
      args:
        - --bind=0.0.0.0,-::*
        - --port=6379
        - --http=:8080
        - --health-http=:8090
        - --dir=/data
        - --watch-secrets
        {{- if .Values.auth.enabled }}
        - --requirepass-file=/etc/rlserver/password/password
        {{- else }}
        - --protected-mode=no
        {{- end }}
        {{- if $users }}
        - --users=/etc/rlserver/users/users.yaml
        {{- end }}
        {{- if .Values.tls.secret }}
        - --tls-cert-file=/etc/rlserver/tls/tls.crt
        - --tls-key-file=/etc/rlserver/tls/tls.key
        {{- end }}
        {{- if .Values.tls.clientCASecret }}
        - --tls-ca-cert-file=/etc/rlserver/client-ca/ca.crt
        {{- end }}
        {{- if $policies }}
        - --policies=/etc/rlserver/policies/policies.yaml
        {{- end }}
        {{- if .Values.grpc.enabled }}
        - --grpc=8081
        {{- end }}
        {{- if $envoy }}
        - --envoy-config=/etc/rlserver/envoy
        {{- end }}
        {{- if $isCluster }}
        - --cluster-advertise={{ include "rlserver.host" (list . "$(POD_NAME)") }}:7379
        - --cluster-advertise-ip=$(POD_IP)
        # The first three found the cluster, and any others join them.
        {{- range until 3 }}
        - --cluster-peers={{ include "rlserver.node" (list $ .) }}
        {{- end }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
      env:
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        {{- if $isCluster }}
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        - name: RLSERVER_CLUSTER_ZONE
          valueFrom: {fieldRef: {fieldPath: {{ quote .Values.cluster.zoneField }}}}
        # As variables, these two also serve "rlserver cluster" under kubectl exec.
        - name: RLSERVER_CLUSTER_ADDR
          value: ":7379"
        - name: RLSERVER_CLUSTER_SECRET_FILE
          value: /etc/rlserver/cluster/secret
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - {name: resp, containerPort: 6379}
        - {name: http, containerPort: 8080}
        - {name: health, containerPort: 8090}
        {{- if .Values.grpc.enabled }}
        - {name: grpc, containerPort: 8081}
        {{- end }}
        {{- if $isCluster }}
        - {name: cluster, containerPort: 7379}
        {{- end }}
      # A rolling update and the disruption budget both wait for this one. It allows a day,
      # because a restart would not help a pod that waits for the others.
      startupProbe:
        httpGet: {path: /settledz, port: health}
        periodSeconds: 1
        timeoutSeconds: 2
        failureThreshold: 86400
      # Three failures take longer than a failover, so the pods that stay up stay ready.
      readinessProbe:
        httpGet: {path: /readyz, port: health}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 3
      livenessProbe:
        httpGet: {path: /healthz, port: health}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      {{- if $delay }}
      lifecycle:
        preStop: {sleep: {seconds: {{ $delay }}}}
      {{- end }}
      resources: {{- include "rlserver.resources" . | nindent 8 }}
      volumeMounts:
        - {name: data, mountPath: /data}
        {{- range $volume, $source := merge (dict) $secrets $configMaps }}
        {{- if $source }}
        - {name: {{ $volume }}, mountPath: /etc/rlserver/{{ $volume }}, readOnly: true}
        {{- end }}
        {{- end }}
  volumes:
    {{- range $volume, $source := $secrets }}
    {{- if $source }}
    - {name: {{ $volume }}, secret: {secretName: {{ quote $source }}}}
    {{- end }}
    {{- end }}
    {{- range $volume, $source := $configMaps }}
    {{- if $source }}
    - {name: {{ $volume }}, configMap: {name: {{ quote $source }}}}
    {{- end }}
    {{- end }}
{{- end }}
