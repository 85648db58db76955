template: null
bos: "]~!b["
eos: "[e~["
delimiters: ["]~b]", "]<]minimax[>[", "]<]image[>[", "]<]video[>["]
stop: ["[e~["]
reasoning: "<mm:think>$text</mm:think>"
section: "]<]minimax[>[<tool_call>\n$calls]<]minimax[>[</tool_call>"
call: "]<]minimax[>[<invoke name=\"$name\">$args]<]minimax[>[</invoke>\n"
arguments: {codec: elements, prefix: "]<]minimax[>["}
thinks: by_default
thinking_switch: thinking_mode
thinking_modes: {enabled: true, disabled: false, adaptive: true}
late_system: user
detect:
  - {template: ["{%", "]<]minimax[>[", "<mm:think>"]}
