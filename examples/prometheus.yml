# For the tutorial: scrapes one copy of `streamdrift run` on this machine, and evaluates the alert rules.

global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [../config/prometheus/rules.yml]

scrape_configs:
  - job_name: streamdrift
    static_configs:
      - targets: ["127.0.0.1:9733"]
