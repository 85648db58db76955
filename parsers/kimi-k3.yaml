template: null
eos: "<|end_of_msg|>"
stop: ["<|end_of_msg|>"]
reasoning: "<|open|>think<|sep|>$text<|close|>think<|sep|>"
answer: "<|open|>response<|sep|>$text<|close|>response<|sep|>"
ignore: ["<|close|>message<|sep|>"]
section: "<|open|>tools<|sep|>$calls<|close|>tools<|sep|>"
call: '<|open|>call tool="$name"{ index="$index",}<|sep|>$args<|close|>call<|sep|>'
arguments:
  codec: tagged
  pair: '<|open|>argument key="$key"{ type="$type",}<|sep|>$value<|close|>argument<|sep|>'
  escaped_keys: true
thinks: by_default
thinking_switch: thinking
effort_variable: thinking_effort
efforts: {minimal: low, low: low, medium: high, high: high, max: max}
detect:
  - {template: ["{%", "<|open|>", "<|sep|>", "<|end_of_msg|>"]}
