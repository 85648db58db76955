"""What to do about each fault, by the kind of server that has it."""

from rawgate.commands.doctor.results import Kind, Layer

_GATEWAY = "put rawgate in front of the model server"
_TEMPLATE: dict[Kind, str] = {
    "ollama": f"Give the model a TEMPLATE that renders .Messages and .Tools, or {_GATEWAY}.",
    "llama-server": f"Start it with --jinja and a --chat-template-file that renders tools, or {_GATEWAY}.",
    "rawgate": "Check the model's `family` and `template` in the config; `rawgate render` prints the prompt.",
    "endpoint": f"Use a chat template and a call parser that are made for this model, or {_GATEWAY}.",
}
_OVERFLOW: dict[Kind, str] = {
    "ollama": "Ollama's /v1 cannot be told to refuse. A larger `num_ctx` postpones the cut; rawgate makes it an error.",
    "rawgate": "Set `on_context_loss: error` for the model.",
}
_CONTROL_TOKENS = (
    "Use weights whose tokenizer has these as control tokens, or put rawgate in front of llama-server or vLLM, "
    "to which it sends their ids."
)
_OTHERS = {
    "streaming": f"Turn off streaming in the agent, or {_GATEWAY}.",
    "image": "Use a model with vision, and have every layer pass a message's parts on as they are.",
}
_TEMPLATE_CHECKS = (
    "template",
    "system_text",
    "earlier_turns",
    "past_calls",
    "earlier_results",
    "reasoning",
    "tool_result",
    "tool_definitions",
    "one_tool",
    "many_tools",
)


def remedy(check: str, layer: Layer, inner: list[Layer]) -> str:
    """`inner` holds the layers between this one and the model, the nearest last."""
    if check == "control_tokens":
        return _CONTROL_TOKENS
    behind = inner[-1].checks.get(check) if inner else None
    # rawgate bypasses the chat API behind it. A proxy that passes every route on looks like the server behind it.
    if behind and layer.kind in ("endpoint", "llama-swap", inner[-1].kind):
        if behind.verdict == "fault":
            return f"Layer {len(inner)} has the same fault. Mend that first, and probe again."
        if behind.verdict in ("ok", "refused"):
            return (
                f"Layer {len(inner)} gets this right. Upgrade or bypass this one, or have it pass requests as they are."
            )
    if check in _TEMPLATE_CHECKS:
        template = layer.checks.get("template")
        if template and template.summary.startswith("inert"):
            return f"A compiled RENDERER cannot be edited: upgrade Ollama, or {_GATEWAY}."
        return _TEMPLATE.get(layer.kind, _TEMPLATE["endpoint"])
    if check == "overflow":
        return _OVERFLOW.get(layer.kind, f"Turn off its truncation, or {_GATEWAY}.")
    if layer.kind == "rawgate":
        return _TEMPLATE["rawgate"]
    return _OTHERS.get(
        check, f"Check each reply in the agent, or {_GATEWAY}, which enforces `tool_choice` and schemas."
    )
