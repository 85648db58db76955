extends: qwen2.5
template: qwen3.jinja
reasoning: "<think>\n$text\n</think>\n\n"
thinks: by_default
sampling: {temperature: 0.6, top_p: 0.95, top_k: 20, min_p: 0}  # the model card, for thinking
detect:
  - {architecture: [qwen3, qwen3moe], name: 'qwen-?3(?![.\d]|.*(coder|instruct))'}
  - {template: ["<|im_start|>", "<tool_call>", "enable_thinking", "<function-name>"]}
