global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # The rules and the dashboard find the gateway by this job name.
  - job_name: rawgate
    authorization:
      credentials_file: /run/secrets/rawgate_key
    static_configs:
      - targets: ["rawgate:11500"]
