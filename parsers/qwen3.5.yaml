extends: qwen3-coder
template: qwen3.5.jinja
reasoning: "<think>\n$text\n</think>\n\n"
thinks: by_default
sampling: {temperature: 1.0, top_p: 0.95, top_k: 20, presence_penalty: 1.5}  # the model card
detect:
  - {renderer: [qwen3.5]}
  - {architecture: [qwen35, qwen35moe]}
  - {template: ["<|im_start|>", "<function=", "enable_thinking", "<|vision_start|>"]}
