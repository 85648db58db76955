# Its default template has no tool format, so it is taught the Hermes JSON format.
extends: chatml
template: command-r.jinja
bos: "<BOS_TOKEN>"
eos: "<|END_OF_TURN_TOKEN|>"
stop: ["<|END_OF_TURN_TOKEN|>"]
