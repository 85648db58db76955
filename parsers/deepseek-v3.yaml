extends: deepseek-v3.1
template: null
call: "<｜tool▁call▁begin｜>function<｜tool▁sep｜>$name\n{```json\n,}$args\n{```,}<｜tool▁call▁end｜>"
separator: "\n"
thinks: never
detect:
  - {template: ["{%", "<｜tool▁sep｜>", "```json"], not_template: ["</think>"], not_name: 'r1|distill'}
