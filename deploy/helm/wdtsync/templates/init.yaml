{{- $init := merge (dict "program" "init") . }}
# A hook runs before the ordinary ConfigMap is created or changed, so it needs a copy of its own.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "wdtsync.metadata" $init | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  wdtsync.toml: {{ toJson .Values.config }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "wdtsync.metadata" $init | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 2
  # A day in which to read its log.
  ttlSecondsAfterFinished: 86400
  template:
    {{- include "wdtsync.pod" $init | nindent 4 }}
