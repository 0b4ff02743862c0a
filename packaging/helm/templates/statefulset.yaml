{{- $name := include "rlserver.name" . }}
{{- $template := include "rlserver.podTemplate" . }}
{{- /* It tells a later upgrade which pods are out of date. */}}
{{- $checksum := dict "metadata" (dict "annotations" (dict "rlserver/template-checksum" (sha256sum $template))) -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "rlserver.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ $name }}-pods
  # No pod is ready before a majority is up, so none may wait for another.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "rlserver.selector" . | nindent 6 }}
  template: {{- merge $checksum (fromYaml $template) | toYaml | nindent 4 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
