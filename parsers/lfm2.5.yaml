extends: chatml
template: lfm2.5.jinja
bos: "<|startoftext|>"
reasoning: "<think>$text</think>"
call: "<|tool_call_start|>$calls<|tool_call_end|>"
arguments: {codec: python}
sampling: {temperature: 0.2, top_k: 80, repeat_penalty: 1.05}  # the 8B model's card
