# Thinking-2507, Next Thinking and VL Thinking, whose prompt opens the think block.
extends: qwen3
template: qwen3-thinking.jinja
thinks: always
soft_switches: {}
detect:
  - {renderer: [qwen3-thinking, qwen3-vl-thinking]}
  - {template: ["<function-name>", "<args-json-object>", 'assistant\n<think>'], not_template: [enable_thinking]}
  - {template: ["<function-name>", "<|im_start|>assistant\n<think>"], not_template: [/no_think, enable_thinking]}
  - architecture: [qwen3, qwen3moe, qwen3_moe, qwen3next, qwen3_next, qwen3vl, qwen3vlmoe]
    name: 'qwen[-_ ]?3.*thinking'
    not_template: [/no_think]
  - {architecture: [qwen3, qwen3moe, qwen3_moe, qwen3next, qwen3_next, qwen3vl, qwen3vlmoe], not_name: 'deepseek|guard'}
