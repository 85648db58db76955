"""Which layer's fault reaches the client, who talks to the last layer."""

from rawgate.commands.doctor.results import Layer

_SEEN_BY = {"template": "tool_result"}  # a cause that only one kind of server shows, and the check of its effect


def first_faulty(layers: list[Layer]) -> int | None:
    """The innermost layer with a fault that no later one makes up for. Counted from 1."""
    return next((number for number in range(1, len(layers) + 1) if reaching(layers, number)), None)


def reaching(layers: list[Layer], number: int) -> list[str]:
    """The faulty checks of a layer that no later one makes up for."""
    layer, later = layers[number - 1], layers[number:]
    return [check for check in layer.having("fault") if not any(_repairs(outer, check, layer) for outer in later)]


def _repairs(outer: Layer, check: str, inner: Layer) -> bool:
    if outer.error:
        return False
    if outer.kind == "rawgate" and inner.kind != "rawgate":
        # It does not use the chat API behind it, but it does need the tokenizer.
        return check != "control_tokens" or check not in outer.having("fault")
    result = outer.checks.get(_SEEN_BY.get(check, check))
    return result is not None and result.verdict in ("ok", "refused")
