extends: granite3
template: granite3.3.jinja
reasoning: "<think>$text</think>"
conclusion: "<response>$text</response>"
thinks: on_request
thinking_switch: thinking
suffix:
  prompt: "<fim_prefix>$prefix<fim_suffix>$suffix<fim_middle>"
  stop: ["<fim_pad>"]
detect:
  - {template: ["<|start_of_role|>available_tools<|end_of_role|>", "respond only with <|tool_call|>"]}
  - {architecture: [granite], name: 'granite[-_ ]?3\.3.*instruct|granite3\.3:', not_name: 'guardian|vision|speech'}
