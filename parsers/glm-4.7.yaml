# GLM-4.6 without the line breaks. GLM-5 writes the same.
extends: glm-4.6
template: glm-4.7.jinja
reasoning: "<think>$text</think>"
call: ["<tool_call>$name$args</tool_call>", "<tool_call>$call</tool_call>"]
separator: ""
arguments:
  codec: tagged
  pair: "{<arg_key>,}$key{</arg_key><arg_value>,</arg_key>,<arg_value>}$value</arg_value>"
detect:
  - {renderer: [glm-4.7]}
  - {template: ["[gMASK]", "<arg_key>"], not_template: [/nothink, reasoning_effort]}
  - {architecture: [glm4moe, glm4_moe, deepseek2], name: 'glm[-_ ]?4\.7'}
  - {architecture: [glm4moe, glm4_moe, glm4moelite, glm4_moe_lite]}
