extends: qwen3.6
template: qwen3.8.jinja
efforts: {minimal: low, low: low, medium: medium, high: xhigh, xhigh: xhigh}
sampling: {temperature: 1.0, top_p: 0.95, top_k: 20, presence_penalty: 0}  # Unsloth's guide
