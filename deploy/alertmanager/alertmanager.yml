route:
  receiver: team
  group_by: [alertname, model]
  group_wait: 10s
  group_interval: 5m
  repeat_interval: 4h

receivers:
  # Put your own receiver here: a webhook, or slack_configs, email_configs and so on.
  - name: team
    webhook_configs:
      - url: http://127.0.0.1:5001/alerts
        send_resolved: true
