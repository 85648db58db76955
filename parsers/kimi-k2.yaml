template: kimi-k2.jinja
eos: "<|im_end|>"
stop: ["<|im_end|>"]
reasoning: "<think>$text</think>"
section: "<|tool_calls_section_begin|>$calls<|tool_calls_section_end|>"
call: "<|tool_call_begin|>{functions.,}$name{:$index,}<|tool_call_argument_begin|>$args<|tool_call_end|>"
call_ids: "functions.$name:$index"
sampling: {temperature: 0.6}  # the Instruct model's card
detect:
  - {template: ["<|tool_calls_section_begin|>", "<|im_assistant|>"], not_template: ["<|media_begin|>"]}
  - {architecture: [deepseek2, kimi_k2], name: 'kimi[-_ ]?k2(?!\.\d)'}
