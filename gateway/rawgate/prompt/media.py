"""Parts that are not text. None is ever dropped in silence."""

from collections.abc import Sequence

from msgspec import structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Image, Message


def without_media(messages: Sequence[Message], model: str) -> tuple[list[Message], int]:
    """The history with a note for each part that cannot be shown, and how many there were."""
    latest = max((index for index, message in enumerate(messages) if message.role == "user"), default=None)
    result, notes = list(messages), 0
    for index, message in enumerate(messages):
        for position, part in enumerate(message.parts):
            if isinstance(part, str):
                continue
            kind = "image" if isinstance(part, Image) else part.kind[:60]
            if index == latest:
                raise InvalidRequest(f"`{model}` cannot be given this {kind}.", f"messages[{index}].content")
            parts = result[index].parts
            note = f"[Not shown to you: {kind}]"
            result[index] = structs.replace(message, parts=(*parts[:position], note, *parts[position + 1 :]))
            notes += 1
    return result, notes
