apiVersion: 1
providers:
  - name: rawgate
    type: file
    options:
      path: /var/lib/grafana/dashboards
