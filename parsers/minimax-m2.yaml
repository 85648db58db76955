template: minimax-m2.jinja
bos: "]~!b["
eos: "[e~["
delimiters: ["]~b]"]
stop: ["[e~["]
reasoning: "<think>\n$text\n</think>\n\n"
section: "<minimax:tool_call>\n$calls</minimax:tool_call>"
call: "<invoke name={\"$name\",'$name',$name}>\n$args</invoke>\n"
arguments: {codec: tagged, pair: "<parameter name={\"$key\",'$key',$key}>$value</parameter>\n"}
thinks: always
sampling: {temperature: 1.0, top_p: 0.95, top_k: 40}  # the model card
detect:
  - {template: ["<minimax:tool_call>"]}
  - {architecture: [minimax-m2, minimax_m2]}
