{{- range $program := list "poller" "consumer" "console" "alerts" "mirror" }}
{{- $own := get $.Values $program }}
{{- $context := merge (dict "program" $program) $ }}
{{- if dig "enabled" true $own }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "wdtsync.metadata" $context | nindent 2 }}
spec:
  {{- /* The console and the alerts have one pod each: logins are kept in memory, and the state in one file. */}}
  {{- if not (dig "autoscaling" "enabled" false $own) }}
  replicas: {{ dig "replicas" 1 $own | int }}
  {{- end }}
  {{- if eq $program "alerts" }}
  # The old pod must let go of the volume first.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "wdtsync.selector" $context | nindent 6 }}
  template:
    {{- include "wdtsync.pod" $context | nindent 4 }}
{{- end }}
{{- end }}

{{- with .Values.consumer.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "wdtsync.metadata" (merge (dict "program" "consumer") $) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $.Release.Name }}-consumer}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ int .cpuPercent }}}}
{{- end }}
{{- end }}

{{- if .Values.alerts.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "wdtsync.metadata" (merge (dict "program" "alerts") .) | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.alerts.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.alerts.storage.size }}}
{{- end }}
