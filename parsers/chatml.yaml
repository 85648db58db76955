# Any ChatML model with no tool format of its own. It is taught the Hermes JSON format.
template: chatml.jinja
eos: "<|im_end|>"
stop: ["<|im_end|>"]
call: "<tool_call>\n$call\n</tool_call>"
separator: "\n"
