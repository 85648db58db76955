# Its default template has no tool format, so it is taught the Hermes JSON format.
extends: chatml
template: command-r.jinja
bos: "<BOS_TOKEN>"
eos: "<|END_OF_TURN_TOKEN|>"
stop: ["<|END_OF_TURN_TOKEN|>"]
detect:
  - template: ["{%", "<|CHATBOT_TOKEN|>"]
    not_template: ["<|START_RESPONSE|>", tools]
  - {architecture: [command-r, cohere], name: 'command[-_ ]?r'}
