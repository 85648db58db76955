extends: qwen3-coder
template: qwen3.5.jinja
reasoning: "<think>\n$text\n</think>\n\n"
thinks: by_default
sampling: {temperature: 1.0, top_p: 0.95, top_k: 20, presence_penalty: 1.5}  # the model card
detect:
  - {renderer: [qwen3.5]}
  - {template: ["<function=", "<|vision_start|>", enable_thinking], not_template: [preserve_thinking, bos_token]}
  - {architecture: [qwen35, qwen35moe, qwen3_5, qwen3_5_moe, qwen3_5_text]}
