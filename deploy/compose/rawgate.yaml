listen: 0.0.0.0:11500
api_keys:
  - {name: agents, key: "${RAWGATE_KEY}"}
  - {name: operator, key: "${RAWGATE_OPERATOR_KEY}", role: operator} # the status page, metrics and approvals
backends:
  local: {kind: ollama, url: "http://ollama:11434"}
defaults:
  context: 16384
  timeout_seconds: 600 # keep `stop_grace_period` in compose.yaml above it
