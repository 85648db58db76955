# Mistral Small 3.2.
extends: mistral-nemo
template: mistral-v11.jinja
call:
  - "{[TOOL_CALLS]$name{[CALL_ID]$id,}{[ARGS],},$name{[CALL_ID]$id,}[ARGS]}$args"
  - "[TOOL_CALLS]$calls"
sampling: {temperature: 0.15}  # the model card
detect:
  - {template: ["[TOOL_CALLS]", "[CALL_ID]", "[ARGS]"], not_template: ["[THINK]"], not_name: magistral}
  - {architecture: [llama, mistral3], name: 'mistral[-_ ]?small[-_ ]?3\.2', not_name: 'dolphin|hermes'}
