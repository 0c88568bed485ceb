{{- if .Values.serviceMonitor.enabled }}
{{- range $program := list "poller" "consumer" "mirror" }}
{{- if dig "enabled" true (get $.Values $program) }}
{{- $context := merge (dict "program" $program) $ }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "wdtsync.metadata" $context | nindent 2 }}
    # deploy/alerts.yml and the dashboard expect these names, whatever the release is called.
    wdtsync-job: wdtsync-{{ $program }}
spec:
  clusterIP: None
  selector:
    {{- include "wdtsync.selector" $context | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: http}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ quote .Release.Name }}
  labels: {{ .Values.serviceMonitor.labels | default dict | toJson }}
spec:
  jobLabel: wdtsync-job
  selector:
    matchLabels:
      app.kubernetes.io/name: wdtsync
      app.kubernetes.io/instance: {{ quote .Release.Name }}
    matchExpressions:
      - {key: wdtsync-job, operator: Exists}
  endpoints:
    - {port: metrics, path: /metrics, interval: 15s}
{{- end }}
