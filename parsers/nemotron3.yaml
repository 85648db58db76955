extends: qwen3-coder
template: nemotron3.jinja
reasoning: "<think>\n$text\n</think>\n"
thinks: by_default
sampling: {temperature: 0.6, top_p: 0.95}  # the model card, for tool use
