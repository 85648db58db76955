"""What the gateway itself adds to the system text."""

from rawgate.core import jsontext
from rawgate.core.request import Message, Request
from rawgate.prompt.history import normalise

_ACT = "Do the work by calling your tools. Never say that something is done unless a tool's result shows it."


def with_instructions(messages: tuple[Message, ...], request: Request, act_through_tools: bool) -> tuple[Message, ...]:
    lines = [_ACT] if act_through_tools and request.tools else []
    if request.response_format:  # a grammar does not show the model its schema
        schema = request.response_format.schema
        shape = (
            "one JSON object." if schema is None else f"JSON that follows this JSON Schema:\n{jsontext.dumps(schema)}"
        )
        lines.append(
            f"{'When you give your final answer, write' if request.tools else 'Answer with'} nothing but {shape}"
        )
    if not lines:
        return messages
    leading = 1 if messages and messages[0].role == "system" else 0
    return (*normalise((*messages[:leading], Message("system", tuple(lines)))), *messages[leading:])
