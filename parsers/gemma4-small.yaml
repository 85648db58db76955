# E2B and E4B, which get no empty thought block when thinking is off.
extends: gemma4
variables: {empty_thought: false}
detect:
  - {renderer: [gemma4-small]}
  - {renderer: [gemma4, gemma4-no-thinking], max_billions: 10}
  - {renderer: [gemma4, gemma4-no-thinking], name: '(?<![a-z\d])e[24]b(?![a-z\d])'}
  - {architecture: [gemma4, gemma4_text], max_billions: 10}
  - {architecture: [gemma4, gemma4_text], name: '(?<![a-z\d])e[24]b(?![a-z\d])'}
  - {template: ["<|tool_call>", "<|turn>"], max_billions: 10}
