extends: qwen3.5
template: qwen3.6.jinja
detect:
  - {renderer: [qwen3.5], name: 'qwen[-_ ]?3\.6'}
  - {template: ["<function=", "<|vision_start|>", preserve_thinking], not_template: [reasoning_effort, bos_token]}
  - {architecture: [qwen35, qwen35moe, qwen3_5, qwen3_5_moe, qwen3_5_text], name: 'qwen[-_ ]?3\.6'}
