template: phi4-mini.jinja
eos: "<|endoftext|>"
stop: ["<|end|>", "<|endoftext|>"]
call: ["<|tool_call|>$calls<|/tool_call|>", "functools$calls"]
