template: phi4-mini.jinja
eos: "<|endoftext|>"
stop: ["<|end|>", "<|endoftext|>"]
call: ["<|tool_call|>$calls<|/tool_call|>", "functools$calls"]
detect:
  - {template: ["<|tool|>", "<|/tool|>"], not_template: [Your name is Phi], not_name: reasoning}
  - {architecture: [phi3], name: 'phi[-_ ]?4[-_ ]?mini', not_name: reasoning}
