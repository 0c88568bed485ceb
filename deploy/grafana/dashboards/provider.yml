apiVersion: 1
providers:
  - name: wdtsync
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
