extends: command-r
template: null
reasoning: "<|START_THINKING|>$text<|END_THINKING|>"
answer: "<|START_RESPONSE|>$text<|END_RESPONSE|>"
call: "<|START_ACTION|>$calls<|END_ACTION|>"
keys: {name: tool_name, arguments: parameters, id: tool_call_id}
thinks: always
detect:
  - {template: ["{%", "<|START_ACTION|>", "<|START_RESPONSE|>"]}
  - {architecture: [cohere2], name: 'r7b'}
