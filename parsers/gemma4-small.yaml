# E2B and E4B, which get no empty thought block when thinking is off.
extends: gemma4
variables: {empty_thought: false}
detect:
  - {renderer: [gemma4-small], architecture: [gemma4]}
  - {renderer: [gemma4], max_billions: 10}
  - {architecture: [gemma4], max_billions: 10}
  - {template: ["<|tool_call>"], max_billions: 10}
