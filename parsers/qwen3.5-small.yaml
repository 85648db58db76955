# 2B and below, which think only when asked.
extends: qwen3.5
template: qwen3.5-small.jinja
thinks: on_request
