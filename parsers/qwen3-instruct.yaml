extends: qwen2.5
template: qwen3-instruct.jinja
sampling: {temperature: 0.7, top_p: 0.8, top_k: 20, min_p: 0}  # the model card
detect:
  - {renderer: [qwen3-vl-instruct]}
  - template: ["{%", "<|im_start|>", "<function-name>", "<args-json-object>"]
    not_template: [You are Qwen, enable_thinking, 'assistant\n<think>']
  - architecture: [qwen3, qwen3moe, qwen3_moe, qwen3next, qwen3_next, qwen3vl, qwen3vlmoe]
    name: 'qwen[-_ ]?3((:|[-_ ]?vl|[-_ ]?next).*instruct|.*instruct.*2507)'  # some hybrid models say Instruct too
    not_name: 'coder|thinking'
    not_template: [/no_think]
  - {architecture: [qwen3, qwen3moe, qwen3_moe, qwen3next, qwen3_next, qwen3vl, qwen3vlmoe], not_name: 'deepseek|guard'}
