# 2B and below, which think only when asked.
extends: qwen3.5
template: qwen3.5-small.jinja
thinks: on_request
detect:
  - {renderer: [qwen3.5], max_billions: 3}
  - {template: ["<function=", "<|vision_start|>", enable_thinking], not_template: [preserve_thinking, bos_token], max_billions: 3}
  - {architecture: [qwen35, qwen3_5, qwen3_5_text], max_billions: 3}
