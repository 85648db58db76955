extends: qwen2.5
template: qwen3-instruct.jinja
sampling: {temperature: 0.7, top_p: 0.8, top_k: 20, min_p: 0}  # the model card
