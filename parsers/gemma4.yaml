template: gemma4.jinja
bos: "<bos>"
eos: "<eos>"
stop: ["<turn|>", "<|tool_response>", "<eos>"]
reasoning: "<|channel>{thought\n,}$text\n<channel|>"
interleaved: true
call: "{<|tool_call>{call:,:,},call:}$name$args<tool_call|>"
arguments: {codec: json, quote: '<|"|>', bare_keys: true}
thinks: on_request
sampling: {temperature: 1.0, top_p: 0.95, top_k: 64}  # the model card
ollama_parsers: [gemma4]
detect:
  - {renderer: [gemma4, gemma4-large, gemma4-no-thinking]}
  - {architecture: [gemma4, gemma4_text, gemma4_unified]}
  - {template: ["<|tool_call>", "<|turn>"]}
