extends: qwen3.6
template: qwen3.8.jinja
efforts: {minimal: low, low: low, medium: medium, high: xhigh, xhigh: xhigh}
sampling: {temperature: 1.0, top_p: 0.95, top_k: 20, presence_penalty: 0}  # Unsloth's guide
detect:
  - {renderer: [qwen3.8]}
  - {renderer: [qwen3.5], name: 'qwen[-_ ]?3\.8'}
  - {template: ["<function=", "<|vision_start|>", preserve_thinking, reasoning_effort]}
  - {architecture: [qwen35, qwen35moe, qwen3_5, qwen3_5_moe, qwen3_5_text], name: 'qwen[-_ ]?3\.8'}
