template: glm-4.6.jinja
eos: "<|endoftext|>"
stop: ["<|user|>", "<|observation|>", "<|endoftext|>"]
reasoning: "<think>$text</think>\n"
call: ["<tool_call>$name\n$args</tool_call>", "<tool_call>$call</tool_call>"]
separator: "\n"
arguments:
  codec: tagged
  pair: "{<arg_key>,}$key{</arg_key>\n<arg_value>,</arg_key>\n,<arg_value>}$value</arg_value>\n"
thinks: by_default
sampling: {temperature: 1.0, top_p: 0.95}  # Z.ai's migration guide
detect:
  - {template: ["[gMASK]", "<arg_key>", /nothink]}
  - {architecture: [glm4moe, glm4_moe], name: 'glm[-_ ]?4\.[56]'}
  - {architecture: [glm4moe, glm4_moe]}
