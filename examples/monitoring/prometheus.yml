# Scrapes the engines of examples/two-buses.yaml that have an admin address, and loads the alert rules:
#
#   prometheus --config.file=examples/monitoring/prometheus.yml
#
# An engine reports only its own points, so in production every engine needs an `admin` address and a target here.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: busway
    static_configs:
      - targets: ["127.0.0.1:8672", "127.0.0.1:8682", "127.0.0.1:8683"]
