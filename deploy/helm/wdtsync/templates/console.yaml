{{- if .Values.console.enabled }}
{{- $console := merge (dict "program" "console") . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "wdtsync.metadata" $console | nindent 2 }}
spec:
  selector:
    {{- include "wdtsync.selector" $console | nindent 4 }}
  ports:
    - {name: http, port: 8686, targetPort: http}

{{- with .Values.console.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "wdtsync.metadata" $console | nindent 2 }}
  annotations: {{ .annotations | default dict | toJson }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $.Release.Name }}-console, port: {name: http}}
{{- end }}
{{- end }}
{{- end }}
