# Ministral 3 Reasoning and Magistral, whose first release writes <think>.
extends: mistral-v13
template: mistral-v13-think.jinja
reasoning: "{[THINK]$text[/THINK],<think>$text</think>}"
thinks: always
sampling: {temperature: 0.7}  # the 8B model's card
detect:
  - {renderer: [ministral], name: reasoning}
  - {template: ["[TOOL_CALLS]", "[ARGS]", "[THINK]"], not_template: ["[CALL_ID]", "[MODEL_SETTINGS]"]}
  - {architecture: [llama, mistral3, ministral3], name: 'magistral|ministral.*reasoning'}
