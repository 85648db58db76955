template: llama3.jinja
bos: "<|begin_of_text|>"
eos: "<|eot_id|>"
stop: ["<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"]
call:
  - "$call"
  - "<|python_tag|>$call"
  - "<|python_tag|>$name.call$kwargs"
  - "<function=$name>$args</function>"
separator: "; "
keys: {arguments: parameters}
sampling: {temperature: 0.6, top_p: 0.9}  # the defaults of Meta's reference code
