"""What the gateway itself adds to the system text."""

from rawgate.core import jsontext
from rawgate.core.request import Message, Request
from rawgate.prompt.history import normalise


def with_instructions(messages: tuple[Message, ...], request: Request) -> tuple[Message, ...]:
    """A grammar does not show the model its schema, so the system text does."""
    if request.response_format is None:
        return messages
    schema = request.response_format.schema
    shape = "one JSON object." if schema is None else f"JSON that follows this JSON Schema:\n{jsontext.dumps(schema)}"
    opening = "When you give your final answer, write" if request.tools else "Answer with"
    leading = 1 if messages and messages[0].role == "system" else 0
    added = normalise((*messages[:leading], Message("system", (f"{opening} nothing but {shape}",))))
    return (*added, *messages[leading:])
