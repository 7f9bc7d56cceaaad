apiVersion: 1
providers:
  - name: memstream
    folder: memstream
    type: file
    options:
      path: /etc/grafana/dashboards
