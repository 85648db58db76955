# Command-R under its own tool-use template.
extends: command-r
template: null
call: "Action: ```{json,}\n$calls\n```"
keys: {name: tool_name, arguments: parameters}
no_call: directly-answer
detect:
  - {template: ["{%", "<|CHATBOT_TOKEN|>", directly-answer]}
