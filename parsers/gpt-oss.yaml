# Harmony. A message with a recipient is a call, whatever its channel.
template: gpt-oss.jinja
eos: "<|return|>"
stop: ["<|call|>", "<|return|>"]
reasoning: "<|channel|>analysis{, $word, <|constrain|>$word}<|message|>$text<|end|>{<|start|>assistant,}"
interleaved: true
answer: "<|channel|>{final,$word,}{,<|constrain|>$word, json}<|message|>$text<|end|>"
ignore: ["<|start|>assistant", "<|start|>", "<|channel|>commentary to=assistant"]
call:
  - "<|channel|>commentary to=functions.$name <|constrain|>json<|message|>$args{,<|call|>,<|end|>}"
  - "<|channel|>$word {,<|constrain|>$word ,$word }to={functions.,}$name$header<|message|>$args{,<|call|>,<|end|>}"
  - "to={functions.,}$name$header<|message|>$args{,<|call|>,<|end|>}"
separator: "<|end|><|start|>assistant"
thinks: always
efforts: {none: low, minimal: low, low: low, medium: medium, high: high, xhigh: high}
sampling: {temperature: 1.0, top_p: 1.0, top_k: 0, repeat_penalty: 1.0}  # the model card and llama.cpp's guide
detect:
  - {renderer: [harmony]}
  - {template: ["<|channel|>", "You are ChatGPT"]}
  - {architecture: [gpt-oss, gptoss, gpt_oss], template: ["<|channel|>"]}
  - {architecture: [gpt-oss, gptoss, gpt_oss]}
