"""Parts that are not text. None is ever dropped in silence."""

import base64
import binascii
from collections.abc import Sequence

from msgspec import structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Definition, Image, Message, Part, Request


def showable(messages: Sequence[Message], model: str, *, sees: bool) -> tuple[list[Message], int]:
    """The history with a note for each part that the model cannot be given, and how many there were."""
    current = _current_turn(messages)
    result = list(messages)
    notes = 0
    for index, message in enumerate(messages):
        if all(isinstance(part, str) for part in message.parts):
            continue
        problems = [_problem(part, sees) for part in message.parts]
        is_current = index in current or message.role == "system"  # system text holds for every turn
        if is_current and (problem := next(filter(None, problems), None)):
            raise InvalidRequest(f"`{model}` cannot be given {problem}.", f"messages[{index}].content")
        pairs = zip(message.parts, problems, strict=True)
        parts = tuple(f"[Not shown to you: {problem}]" if problem else part for part, problem in pairs)
        result[index], notes = structs.replace(message, parts=parts), notes + sum(map(bool, problems))
    return result, notes


def _current_turn(messages: Sequence[Message]) -> set[int]:
    """The places of the user's messages between the model's last turn before them and its next."""
    end = max((index for index, message in enumerate(messages) if message.role == "user"), default=-1)
    turn: set[int] = set()
    for index in range(end, -1, -1):
        role = messages[index].role
        if role == "user":
            turn.add(index)
        elif role == "tool":
            # Where results cannot hold images, clients move a tool's image into a user message after it.
            return turn - {index + 1}
        elif role == "assistant":
            break
    return turn


def with_placeholders(request: Request) -> tuple[Request, tuple[str, ...]]:
    """Each image becomes `[img-N]` where it stood. The backend adds the family's own image tokens."""
    images: list[str] = []

    def placed(part: Part) -> Part:
        if not isinstance(part, Image):
            return part
        images.append(part.data)
        return f"[img-{len(images) - 1}]"

    if not any(isinstance(part, Image) for message in request.messages for part in message.parts):
        return request, ()
    messages = tuple(structs.replace(message, parts=tuple(map(placed, message.parts))) for message in request.messages)
    return structs.replace(request, messages=messages), tuple(images)


def _problem(part: Part, sees: bool) -> str | None:
    if isinstance(part, str | Definition):
        return None
    if not isinstance(part, Image):
        return f"a part of the kind `{part.kind[:60]}`; only text and base64 images are taken, and no URL is fetched"
    if not sees:
        return "an image, since its backend reports no vision for it"
    try:
        return None if base64.b64decode(part.data, validate=True) else "an empty image"
    except (binascii.Error, ValueError):
        return "an image that is not valid base64"
