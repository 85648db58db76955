# Any ChatML model with no tool format of its own. It is taught the Hermes JSON format.
template: chatml.jinja
eos: "<|im_end|>"
stop: ["<|im_end|>"]
call: "<tool_call>\n$call\n</tool_call>"
separator: "\n"
detect:
  - template: ["{%", "<|im_start|>", "<|im_end|>"]
    not_template: [tool, function, think, "<|im_sep|>", bos_token, image, audio]
    last_resort: true
