"""What the gateway itself adds to the system text."""

from itertools import pairwise

from rawgate.core import model_json
from rawgate.core.request import Json, Message, Request, ResponseFormat
from rawgate.prompt.history import normalise
from rawgate.schemas.walk import subschemas

_NAMING = ("properties", "$defs", "definitions")  # keywords whose keys are names
_LEFT_OUT = (
    "These tools are not available here: {}. "
    "If you are asked to use one, say that you cannot. Never make up its results."
)


def with_instructions(messages: tuple[Message, ...], request: Request, *, is_bound: bool) -> tuple[Message, ...]:
    """`is_bound` says that a constraint holds the answer to its format from the first token."""
    lines = []
    if request.tools_left_out:
        lines.append(_LEFT_OUT.format(", ".join(request.tools_left_out)))
    if request.response_format:
        lines += about_format(request.response_format, is_bound=is_bound, beside_tools=bool(request.tools))
    return with_system_lines(messages, lines)


def with_system_lines(messages: tuple[Message, ...], lines: list[str]) -> tuple[Message, ...]:
    if not lines:
        return messages
    leading = 1 if messages and messages[0].role == "system" else 0
    return (*normalise((*messages[:leading], Message("system", tuple(lines)))), *messages[leading:])


def about_format(wanted: ResponseFormat, *, is_bound: bool, beside_tools: bool) -> list[str]:
    """Under a constraint only the descriptions are shown, since small models copy a schema's words into the values."""
    start = "When you give your final answer, write" if beside_tools else "Answer with"
    if wanted.schema is None:
        lines = [f"{start} nothing but one JSON object."]
    elif is_bound:
        lines = _descriptions(wanted.schema)
    else:
        lines = [f"{start} nothing but JSON that follows this JSON Schema:\n{model_json.dumps(wanted.schema)}"]
    if wanted.description:
        lines.append(wanted.description)
    return lines


def _descriptions(schema: Json) -> list[str]:
    described = []
    for path, part in subschemas(schema):
        names = [str(name) for keyword, name in pairwise(path) if keyword in _NAMING]
        if isinstance(part.get("description"), str) and part["description"].strip():
            described.append(f"- {'.'.join(names) or 'the whole'}: {part['description']}")
    if not described:
        return []
    return ["\n".join(["About the JSON that you answer with:", *described])]
