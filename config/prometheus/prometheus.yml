# For docker-compose.yml, whose demo feed plays weeks in minutes. A minute between scrapes suits a real stream.

global:
  scrape_interval: 2s
  evaluation_interval: 2s
  external_labels:
    streamdrift_page: http://localhost:9734  # where a browser finds `streamdrift serve`

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: streamdrift
    static_configs:
      - targets: ["streamdrift:9733"]  # list every copy
