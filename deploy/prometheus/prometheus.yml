global:
  scrape_interval: 15s
  evaluation_interval: 15s
  external_labels:
    # The address at which people open the fleet page, for the links in alerts.
    page: ${PAGE_URL}

# `rulstream notify` reads the alerts from here and sends them on.
rule_files:
  - rules.yml

scrape_configs:
  # One job for each store: the rules and dashboards take a job's targets for replicas.
  - job_name: rulstream
    authorization:
      credentials_file: /run/secrets/read_key
    static_configs:
      # List every replica. Through a load balancer their counters would be mixed up.
      - targets: [rulstream:8000]

  # Found by name, so that a site with no bridge has no target that is down.
  - job_name: bridge
    dns_sd_configs:
      - {names: [bridge], type: A, port: 8001}
