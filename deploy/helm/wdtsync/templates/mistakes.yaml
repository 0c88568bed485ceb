{{- /* The mistakes that values.schema.json cannot put into clear words. */}}
{{- with .Values }}
{{- if not .image.repository }}
  {{- fail "Set image.repository. No image is published, so build one and push it to your own registry." }}
{{- end }}
{{- if regexMatch "[:@][^/]*$" .image.repository }}
  {{- fail "image.repository ends in a tag. Put the tag in image.tag." }}
{{- end }}
{{- if not (trim .config) }}
  {{- fail "Set config to the text of wdtsync.toml, as with --set-file config=wdtsync.toml." }}
{{- end }}

{{- $settings := regexReplaceAll `(?m)^\s*#.*$` .config "" }}
{{- range $what, $pattern := dict
  "a secret or a password" `(?im)(^|[{,])\s*[\w."']*(secret|password)["']?\s*=\s*("[^"]|'[^']|\d)`
  "a URL with a password" `://[^\s:/@]*:\S+@`
  "a robot's address" `(?i)(dingtalk|wecom|feishu|webhook)_url\s*=\s*("[^"]|'[^'])`
  "the privacy key" `(?i)privacy(\.|\](.*\n([^\[\n].*\n|\n)*?)\s*)key\s*=\s*("[^"]|'[^'])`
}}
  {{- if regexMatch $pattern $settings }}
    {{- fail (printf "config holds %s, and would go into a ConfigMap. Move it to the Secret, and list it in secret.keys." $what) }}
  {{- end }}
{{- end }}
{{- range $name, $_ := .env }}
  {{- if hasPrefix "WDTSYNC_" (upper $name) }}
    {{- fail (printf "env has %s. Put a setting in config, or in the Secret." $name) }}
  {{- end }}
{{- end }}
{{- range .secret.keys }}
  {{- if hasSuffix "_FILE" . }}
    {{- fail (printf "secret.keys has %s. Leave out _FILE, which the chart adds." .) }}
  {{- end }}
{{- end }}

{{- if and .console.enabled (not (has "WDTSYNC_CONSOLE_PASSWORD" .secret.keys)) }}
  {{- fail "The console needs WDTSYNC_CONSOLE_PASSWORD in secret.keys. Add it, or set console.enabled=false." }}
{{- end }}
{{- if and .console.ingress.enabled (not .console.ingress.host) }}
  {{- fail "Set console.ingress.host. The console answers only to names that it knows." }}
{{- end }}
{{- if and .alerts.enabled (not (regexMatch `_ALERT_[A-Z]+_URL\b` (join " " .secret.keys))) }}
  {{- fail "The alerts need an address in secret.keys, such as WDTSYNC_ALERT_DINGTALK_URL." }}
{{- end }}
{{- with .consumer.autoscaling }}
  {{- if and .enabled (gt (int .minReplicas) (int .maxReplicas)) }}
    {{- fail "consumer.autoscaling.minReplicas is above maxReplicas." }}
  {{- end }}
{{- end }}
{{- end }}
