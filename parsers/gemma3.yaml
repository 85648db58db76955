# It has no tool format of its own, and is taught the Hermes JSON format.
extends: chatml
template: gemma3.jinja
bos: "<bos>"
eos: "<eos>"
stop: ["<end_of_turn>", "<eos>"]
sampling: {temperature: 1.0, top_p: 0.95, top_k: 64}  # as for Gemma 4; not confirmed
detect:
  - {template: ["<start_of_turn>", "<start_of_image>"], not_template: [function_call, source_lang]}
  - architecture: [gemma3, gemma3_text, gemma3n]
    not_name: 'function|translate|shield'
    not_tokens: ["<start_function_call>"]
