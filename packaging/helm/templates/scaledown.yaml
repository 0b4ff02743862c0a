{{- $live := int (include "rlserver.liveReplicas" .) }}
{{- if and (include "rlserver.isCluster" .) (gt $live (int .Values.replicas)) }}
{{- $ready := list }}
{{- range $ordinal, $pod := include "rlserver.liveObjects" (list . "Pod" "") | fromJson }}
{{- if include "rlserver.isReady" $pod }}{{ $ready = append $ready (int $ordinal) }}{{ end }}
{{- end }}
{{- if not $ready }}
{{- fail (printf "no pod is ready, so no node can be removed: mend the cluster with replicas=%d first. If it has never served, run kubectl scale statefulset %s --replicas=%d, and upgrade again" $live (include "rlserver.name" .) (int .Values.replicas)) }}
{{- end -}}
# A node whose pod is merely deleted stays a member, and counts against the quorum. So the
# nodes are taken out of the cluster before their pods go.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "rlserver.name" . }}-scale-down
  labels: {{- include "rlserver.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "rlserver.jobLabels" . | nindent 8 }}
    spec:
      {{- include "rlserver.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - {{ include "rlserver.container" . | indent 10 | trim }}
          args:
            - cluster
            - remove
            - --missing-ok
            - --cluster-addr={{ include "rlserver.node" (list . (first $ready)) }}
            - --cluster-secret-file=/etc/rlserver/cluster/secret
            {{- range untilStep (int .Values.replicas) $live 1 | reverse }}
            - {{ include "rlserver.node" (list $ .) }}
            {{- end }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 64Mi}
          volumeMounts:
            - {name: cluster, mountPath: /etc/rlserver/cluster, readOnly: true}
      volumes:
        - {name: cluster, secret: {secretName: {{ include "rlserver.clusterSecret" . | quote }}}}
{{- end }}
