extends: chatml
template: smollm3.jinja
reasoning: "<think>\n$text\n</think>\n"
thinks: by_default
repeats_calls: true
answers_in_reasoning: true
sampling: {temperature: 0.6, top_p: 0.95}  # the model card
detect:
  - {template: ["named SmolLM, trained by Hugging Face", "Reasoning Mode: "]}
  - {architecture: [smollm3], name: 'smollm[-_ ]?3', not_name: checkpoint}
