apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "wdtsync.metadata" (merge (dict "program" "config") .) | nindent 2 }}
data:
  wdtsync.toml: {{ toJson .Values.config }}
