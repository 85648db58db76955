template: smollm2.jinja
eos: "<|im_end|>"
stop: ["<|im_end|>"]
call: "<tool_call>$calls</tool_call>"
sampling: {temperature: 0.2, top_p: 0.9}  # the examples in the model card
detect:
  - {name: 'smollm-?2'}
  - {template: ["named SmolLM, trained by Hugging Face"]}
  - {architecture: [llama], vocabulary_size: 49152, tokens: ["<|im_start|>", "<jupyter_start>"]}
