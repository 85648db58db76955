# yaml-language-server: $schema=config.schema.json
# rawgate serve --config config.yaml
# Every key is optional. docs/configuration.md lists them all, and `rawgate config schema` writes the schema above.
# After a change, try it with `rawgate config check config.yaml`, and send the gateway SIGHUP.

listen: 127.0.0.1:11500

# api_keys:
#   - {name: rag-team, key: "${RAG_KEY}"}                 # may only use models
#   - {name: on-call, key: "${OPS_KEY}", role: operator}  # also the status page, metrics, approvals and review

# audit_log: audit.jsonl          # prompts and outputs, for `rawgate audit` and `rawgate replay`
# traces: http://127.0.0.1:4318   # an OpenTelemetry collector

limits:
  body_megabytes: 32              # one request's body
  # held_megabytes: 128           # the bodies of all open requests

backends:
  local:
    kind: ollama                  # or llama-server, vllm, completions; detected when absent
    url: http://127.0.0.1:11434

# Any key of a model entry. These also apply to the models that have no entry.
defaults:
  # context: 32768                # a fixed window, in tokens; without it, Ollama's grows with need
  # timeout_seconds: 600          # for a whole request

# Every model that a backend lists is served under its own name. An entry adds a name or changes settings.
models:
  # editor:
  #   backend: local              # or [gpu1, gpu2], with each conversation kept on one
  #   model: gemma4:12b           # the backend's name for it
  #   family: gemma4              # detected or learnt when absent
  #   profile: coding             # defaults for coding agents
  #   keys: [rag-team]            # the named keys that may use it
  #   context: 32768
  #   sampling: {temperature: 0.7}
