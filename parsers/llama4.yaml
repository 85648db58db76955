template: llama4.jinja
bos: "<|begin_of_text|>"
eos: "<|eot|>"
stop: ["<|eot|>", "<|eom|>", "<|end_of_text|>"]
call:
  - "$calls"
  - "<|python_start|>$calls<|python_end|>"
arguments: {codec: python}
keys: {arguments: parameters}
detect:
  - {template: ["<|header_start|>", "<|eot|>"], not_name: guard}
  - {architecture: [llama4, llama4_text], not_name: 'guard|cogito'}
