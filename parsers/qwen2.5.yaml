extends: chatml
template: qwen2.5.jinja
sampling: {temperature: 0.7, top_p: 0.8, top_k: 20}  # as for Qwen3-Coder; not confirmed
detect:
  - {architecture: [qwen2], name: 'qwen-?2\.5'}
  - {template: ["You are Qwen, created by Alibaba Cloud", "<tool_call>"]}
