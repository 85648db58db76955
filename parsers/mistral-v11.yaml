# Mistral Small 3.2.
extends: mistral-nemo
template: mistral-v11.jinja
call:
  - "[TOOL_CALLS]$name{[CALL_ID]$id,}{[ARGS],}$args"
  - "[TOOL_CALLS]$calls"
sampling: {temperature: 0.15}  # the model card
