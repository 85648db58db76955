"""Reads the content of a message, whose parts the APIs spell nearly alike."""

from typing import Any

from msgspec import Struct

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Attachment, Image, Json, Part
from rawgate.protocols import base, fields

Content = str | list[Json | str] | None

_THOUGHTS = ("thinking", "reasoning")


class _Url(Struct):
    url: str


class _Part(Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    thinking: str | None = None
    summary: list[Json | str] | str | None = None
    image_url: _Url | str | None = None


def read_content(content: Content, at: str) -> tuple[tuple[Part, ...], str]:
    """The parts, and the reasoning that stood among them."""
    if not isinstance(content, list):
        return () if content is None else (content,), ""
    parts: list[Part] = []
    thoughts = []
    for index, given in enumerate(content):
        if isinstance(given, str):
            parts.append(given)
        elif given.get("type") in _THOUGHTS:
            thought = fields.read("part", given, _Part, f"{at}[{index}]")
            thoughts.append(thought.thinking or thought.text or read_text(thought.summary, f"{at}[{index}].summary"))
        else:
            parts += read_part(given, f"{at}[{index}]")
    return tuple(parts), "\n".join(thoughts)


def read_text(content: Content, at: str) -> str:
    """The words alone, of content that can hold nothing else."""
    parts, thoughts = read_content(content, at)
    return "\n".join(part for part in (thoughts, *parts) if part and isinstance(part, str))


def read_part(given: Json, at: str) -> tuple[Part, ...]:
    part = fields.read("part", given, _Part, at)
    found: list[Part] = [text for text in (part.thinking, part.text, part.refusal) if text]
    if part.image_url:
        found.append(base.image_at(part.image_url if isinstance(part.image_url, str) else part.image_url.url))
    if found:
        return tuple(found)
    if not part.type.endswith("text") and part.type != "refusal":
        return (Attachment(part.type),)
    if part.text is None:
        _refuse_words_elsewhere(given, at)
    return ("",)


def read_images(images: list[str] | None) -> tuple[Part, ...]:
    """Ollama's list of images. Go's decoder skips the line breaks that `base64` writes."""
    return tuple(base.image_at(data) if ":" in data[:10] else Image("".join(data.split())) for data in images or ())


def _refuse_words_elsewhere(given: Json, at: str) -> None:
    """A text part with no `text` is empty, unless it has something under a key that is not known to be harmless."""
    for name, value in given.items():
        if _may_hold_words(name, value):
            raise InvalidRequest(f"`{at}` has no `text`, but has `{name[:60]}`. Send its words as `text`.", at)


def _may_hold_words(name: str, value: Any) -> bool:
    return name not in base.TEXT_KEYS and isinstance(value, str | list | dict) and bool(value)
