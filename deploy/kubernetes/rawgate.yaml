listen: 0.0.0.0:11500
api_keys:
  - {name: agents, key: "${RAWGATE_KEY}"}
  - {name: operator, key: "${RAWGATE_OPERATOR_KEY}", role: operator} # the status page, metrics and approvals
backends:
  # Your model server's Service, or the router in front of it.
  models: {kind: vllm, url: "http://vllm:8000"}
defaults:
  timeout_seconds: 600 # keep `terminationGracePeriodSeconds` above it
