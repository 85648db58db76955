extends: qwen3
template: qwen3.5.jinja
call: "{<tool_call>\n,}<function=$name>\n$args</function>\n</tool_call>"
arguments: {codec: tagged, pair: "<parameter=$key>\n$value\n</parameter>\n"}
sampling: {temperature: 1.0, top_p: 0.95, top_k: 20, presence_penalty: 1.5}
detect:
  - {renderer: [qwen3.5]}
  - {architecture: [qwen35, qwen35moe]}
  - {template: ["<|im_start|>", "<function=", "enable_thinking", "<|vision_start|>"]}
