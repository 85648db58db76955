# RAWGATE_KEY=... RAWGATE_OPERATOR_KEY=... GRAFANA_PASSWORD=... docker compose --file deploy/compose.yaml up --detach --build
name: rawgate

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # It has no published port, because it checks no key.
  ollama:
    <<: *service
    image: ollama/ollama:0.40.4
    environment:
      OLLAMA_NO_CLOUD: "1"
    volumes: ["ollama:/root/.ollama"]
    # gpus: all

  rawgate:
    <<: *service
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      RAWGATE_CONFIG: /etc/rawgate/config.yaml
      RAWGATE_KEY: ${RAWGATE_KEY:?Set it to the key that clients will send}
      RAWGATE_OPERATOR_KEY: ${RAWGATE_OPERATOR_KEY:?Set it to another key, for the status page and approvals}
    volumes: ["./compose/rawgate.yaml:/etc/rawgate/config.yaml:ro"]
    ports: ["127.0.0.1:11500:11500"]
    read_only: true
    stop_grace_period: 620s # open requests may run to `timeout_seconds`
    depends_on: [ollama]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    secrets: [rawgate_key]
    volumes:
      - ./compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    volumes:
      - ./alertmanager/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Set it to the password of the Grafana user admin}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./compose/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

secrets:
  rawgate_key: {environment: RAWGATE_OPERATOR_KEY}

volumes:
  ollama:
  prometheus:
  alertmanager:
  grafana:
