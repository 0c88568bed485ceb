# docs/how-to/kubernetes.md explains these values.

image:
  # Required. No image is published, so build one and push it to your own registry.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Required. The text of wdtsync.toml, with no secret in it. Give it with `--set-file config=wdtsync.toml`.
config: ""

# A Secret that you create before you install the chart.
secret:
  name: wdtsync
  # The keys that hold a setting. Each is named like the setting's variable.
  keys:
    - WDTSYNC_MYSQL_URL
    - WDTSYNC_ERP_APP_SECRET
    - WDTSYNC_CONSOLE_PASSWORD
  # Other keys, such as ca.pem. Every pod finds them in /run/secrets/wdtsync.
  files: []

init:
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

poller:
  # One reads, and the other stands by.
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}

consumer:
  replicas: 2
  # By CPU use. It takes the place of `replicas`.
  autoscaling:
    enabled: false
    minReplicas: 2
    # A topic has 6 partitions by default, and one partition has only one consumer.
    maxReplicas: 6
    cpuPercent: 80
  resources:
    requests: {cpu: 250m, memory: 192Mi}
    limits: {memory: 1Gi}

console:
  enabled: true
  # Optional: another Secret, whose WDTSYNC_MYSQL_URL has a user that can only SELECT.
  mysqlSecret: ""
  # Host names that people type, besides those of the Service and the Ingress.
  names: []
  ingress:
    enabled: false
    host: ""
    className: ""
    tlsSecret: ""
    annotations: {}
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 1Gi}

alerts:
  enabled: false
  # For the file that records which alerts were sent. An empty class means the cluster's default.
  storage:
    className: ""
    size: 1Gi
  resources:
    requests: {cpu: 20m, memory: 128Mi}
    limits: {memory: 512Mi}

mirror:
  enabled: false
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}

# It needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  # The labels by which your Prometheus chooses its ServiceMonitors.
  labels: {}

# The rest applies to every pod.

# A stop is noticed only after the call under way, and a MySQL statement may take 60 s.
terminationGracePeriodSeconds: 75
# Variables that are not wdtsync's own, such as HTTPS_PROXY.
env: {}
nodeSelector: {}
tolerations: []
