{{/* Each template here takes the chart's context, with the name of one program added as `.program`. */}}

{{- define "wdtsync.selector" -}}
app.kubernetes.io/name: wdtsync
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: {{ .program }}
{{- end }}

{{- define "wdtsync.metadata" -}}
name: {{ .Release.Name }}-{{ .program }}
labels:
  {{- include "wdtsync.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "wdtsync.pod" -}}
{{- $values := .Values }}
{{- $program := .program }}
{{- $commands := dict "poller" "[poller]" "consumer" "[consumer]" }}
{{- /* The secrets that only some programs read. Every program gets the others. */}}
{{- $readers := dict
  "_ERP_(DIRECT_|TARGET_)?APP_(KEY|SECRET)$|_PRIVACY_KEY$" (list "poller")
  "_TABLES_.+_SOURCE$" (list "poller" "init")
  "_ALERT_[A-Z]+_(URL|SECRET)$" (list "alerts")
  "^WDTSYNC_CONSOLE_PASSWORD$" (list "console")
}}
{{- $keys := $values.secret.keys }}
{{- $ownMysql := and (eq $program "console") $values.console.mysqlSecret }}
{{- if $ownMysql }}
  {{- $keys = without $keys "WDTSYNC_MYSQL_URL" "WDTSYNC_MYSQL_PASSWORD" }}
{{- end }}
{{- $mounted := concat $keys $values.secret.files }}
{{- range $key := $keys }}
  {{- range $pattern, $programs := $readers }}
    {{- if and (regexMatch $pattern $key) (not (has $program $programs)) }}
      {{- $mounted = without $mounted $key }}
    {{- end }}
  {{- end }}
{{- end -}}
metadata:
  labels:
    {{- include "wdtsync.selector" . | nindent 4 }}
  annotations:
    # Settings are read only at the start, so a change must replace the pod.
    checksum/config: {{ sha256sum $values.config | quote }}
spec:
  restartPolicy: {{ eq $program "init" | ternary "Never" "Always" }}
  terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
  # The Service wdtsync-console would otherwise set WDTSYNC_CONSOLE_PORT=tcp://..., which is one of our settings.
  enableServiceLinks: false
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- with $values.nodeSelector }}
  nodeSelector: {{ toJson . }}
  {{- end }}
  {{- with $values.tolerations }}
  tolerations: {{ toJson . }}
  {{- end }}
  {{- if has $program (list "poller" "consumer" "mirror") }}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                {{- include "wdtsync.selector" . | nindent 16 }}
  {{- end }}
  containers:
    - name: {{ $program }}
      image: "{{ $values.image.repository }}:{{ $values.image.tag | default .Chart.AppVersion }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: {{ get $commands $program | default (printf "[wdtsync, %s]" $program) }}
      workingDir: /etc/wdtsync
      env:
        {{- /* Also those that are not mounted: a setting must be given everywhere, but its file is read only when used. */}}
        {{- range $ownMysql | empty | ternary $keys (append $keys "WDTSYNC_MYSQL_URL") }}
        - {name: {{ . }}_FILE, value: /run/secrets/wdtsync/{{ . }}}
        {{- end }}
        {{- if eq $program "console" }}
        {{- $service := printf "%s-console" .Release.Name }}
        {{- $inNamespace := printf "%s.%s" $service .Release.Namespace }}
        {{- $names := list $service $inNamespace (print $inNamespace ".svc") (print $inNamespace ".svc.cluster.local") }}
        {{- $names = append (concat $names $values.console.names) $values.console.ingress.host }}
        # On 0.0.0.0, the console also answers to any IP address, which is what a kubelet sends as Host.
        - {name: WDTSYNC_CONSOLE_HOST, value: 0.0.0.0}
        - {name: WDTSYNC_CONSOLE_PORT, value: "8686"}
        - {name: WDTSYNC_CONSOLE_NAMES, value: {{ compact $names | join "," | quote }}}
        {{- else if ne $program "init" }}
        - {name: WDTSYNC_METRICS_HOST, value: 0.0.0.0}
        - {name: WDTSYNC_METRICS_PORT, value: "9464"}
        {{- end }}
        {{- if eq $program "alerts" }}
        - {name: WDTSYNC_ALERT_STATE, value: /var/lib/wdtsync/alerts.json}
        {{- end }}
        {{- range $name, $value := $values.env }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
      {{- if ne $program "init" }}
      ports:
        - {name: http, containerPort: {{ eq $program "console" | ternary 8686 9464 }}}
      startupProbe: {httpGet: {path: /health, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 90}
      readinessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 15, timeoutSeconds: 10}
      # /health fails only if the program hangs, so an outage of Kafka, MySQL or the ERP restarts nothing.
      livenessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 15, timeoutSeconds: 10}
      {{- end }}
      resources: {{ (get $values $program).resources | default dict | toJson }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /etc/wdtsync, readOnly: true}
        - {name: secrets, mountPath: /run/secrets/wdtsync, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if eq $program "alerts" }}
        - {name: state, mountPath: /var/lib/wdtsync}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ .Release.Name }}-{{ eq $program "init" | ternary "init" "config" }}}
    - name: secrets
      projected:
        defaultMode: 288 # 0440
        sources:
          {{- /* With no items, Kubernetes would mount every key. */}}
          {{- with $mounted }}
          - secret:
              name: {{ quote $values.secret.name }}
              items:
                {{- range . }}
                - {key: {{ quote . }}, path: {{ quote . }}}
                {{- end }}
          {{- end }}
          {{- with $ownMysql }}
          - secret:
              name: {{ quote . }}
              items:
                - {key: WDTSYNC_MYSQL_URL, path: WDTSYNC_MYSQL_URL}
          {{- end }}
    - name: tmp
      emptyDir: {}
    {{- if eq $program "alerts" }}
    - name: state
      persistentVolumeClaim: {claimName: {{ .Release.Name }}-alerts}
    {{- end }}
{{- end }}
