extends: qwen3.5
template: qwen3.6.jinja
