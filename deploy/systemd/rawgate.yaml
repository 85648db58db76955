listen: 127.0.0.1:11500
api_keys:
  - {name: agents, key: "${RAWGATE_KEY}"}
  - {name: operator, key: "${RAWGATE_OPERATOR_KEY}", role: operator} # the status page, metrics and approvals
backends:
  local: {kind: ollama, url: "http://127.0.0.1:11434"}
defaults:
  context: 16384
  timeout_seconds: 600 # keep `TimeoutStopSec` in the unit above it
# audit_log: /var/log/rawgate/audit.jsonl
