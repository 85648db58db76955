template: mistral-nemo.jinja
bos: "<s>"
eos: "</s>"
stop: ["</s>"]
call: "[TOOL_CALLS]$calls"
keys: {id: id}
call_ids: alnum9
sampling: {temperature: 0.3}  # the model card
