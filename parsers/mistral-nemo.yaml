template: mistral-nemo.jinja
bos: "<s>"
eos: "</s>"
stop: ["</s>"]
call: ["[TOOL_CALLS]$calls", "[TOOL_CALLS]$name{[ARGS],}$args"]
keys: {id: id}
call_ids: alnum9
sampling: {temperature: 0.3}  # the model card
detect:
  - {template: ["[TOOL_CALLS]["], not_template: ["[INST] ", "[SYSTEM_PROMPT]", "[ARGS]"], vocabulary_size: 131072}
  - {architecture: [llama, mistral], name: 'mistral[-_ ]?nemo', not_name: 'dolphin|hermes|minitron'}
