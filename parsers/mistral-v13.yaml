# Ministral 3 Instruct and Devstral 2.
extends: mistral-v11
template: mistral-v13.jinja
call:
  - "[TOOL_CALLS]$name{,[CALL_ID]$id}{[ARGS],}$args"
  - "[TOOL_CALLS]$calls"
sampling: {temperature: 0.05}  # the model card says below 0.1
