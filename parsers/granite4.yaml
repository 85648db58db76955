extends: chatml
template: granite4.jinja
eos: "<|end_of_text|>"
stop: ["<|end_of_text|>"]
sampling: {temperature: 0}  # IBM, as cited by Unsloth
