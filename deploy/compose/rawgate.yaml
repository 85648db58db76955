listen: 0.0.0.0:11500
api_keys: ["${RAWGATE_KEY}"]
backends:
  local: {kind: ollama, url: "http://ollama:11434"}
defaults:
  context: 16384
  timeout_seconds: 600 # keep `stop_grace_period` in compose.yaml above it
