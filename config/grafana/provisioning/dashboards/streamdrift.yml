apiVersion: 1

providers:
  - name: streamdrift
    type: file
    options:
      path: /etc/grafana/dashboards
