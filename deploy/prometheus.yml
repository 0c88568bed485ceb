# For the Compose profile `monitoring`. Elsewhere, replace the discovery and keep the job names.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# A service's name resolves to all of its containers, so `--scale` needs no change here.
scrape_configs:
  - job_name: wdtsync-poller
    dns_sd_configs:
      - {names: [poller], type: A, port: 9464, refresh_interval: 15s}
  - job_name: wdtsync-consumer
    dns_sd_configs:
      - {names: [consumer], type: A, port: 9464, refresh_interval: 15s}
