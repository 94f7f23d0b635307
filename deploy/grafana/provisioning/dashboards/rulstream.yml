apiVersion: 1

providers:
  - name: rulstream
    folder: rulstream
    type: file
    options:
      path: /etc/grafana/dashboards
