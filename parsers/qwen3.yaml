extends: qwen2.5
template: qwen3.jinja
reasoning: "<think>\n$text\n</think>\n\n"
thinks: by_default
soft_switches: {"/think": true, "/no_think": false}
sampling: {temperature: 0.6, top_p: 0.95, top_k: 20, min_p: 0}  # the model card, for thinking
detect:
  - {template: ["{%", "<|im_start|>", "<function-name>", "enable_thinking is false"], not_name: qwq}
  - {architecture: [qwen3, qwen3moe, qwen3_moe], template: ["<|im_start|>", /no_think]}
  - architecture: [qwen3, qwen3moe, qwen3_moe]
    name: 'qwen[-_ ]?3(?![.\d])'
    not_name: 'coder|instruct|thinking|2507|deepseek|guard'
    not_template: ["assistant\n<think>"]
  # Hugging Face gives these the Go template of the Thinking models, whose names say so.
  - architecture: [qwen3, qwen3moe]
    name: 'qwen3-[\d.]+b(?![a-z])'
    template: ["<function-name>"]
    not_name: 'coder|instruct|think|2507|deepseek|guard'
    not_template: ["{%"]
  - {architecture: [qwen3, qwen3moe, qwen3_moe], not_name: 'deepseek|guard'}
