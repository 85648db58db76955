"""Conversations with a given text in one of their parts."""

import base64
import json
import struct
import zlib

from rawgate.commands.doctor.payloads import ASK_WEATHER, ASK_WORD, WEATHER, user
from rawgate.core.request import Json

ASK_COLOUR = "What colour is this?"
_SUNNY = "It is sunny."
_IMAGE_SIDE = 336  # pixels


def system(text: str) -> list[Json]:
    return [{"role": "system", "content": text}, user(ASK_WORD)]


def earlier_question(text: str) -> list[Json]:
    return [user(text), _answer("Noted."), user(ASK_WORD)]


def earlier_answer(text: str) -> list[Json]:
    return [user("Write some notes."), _answer(text), user(ASK_WORD)]


def call(text: str) -> list[Json]:
    return [user(ASK_WEATHER), *_step(city=text)]


def earlier_call(text: str) -> list[Json]:
    return [*call(text), _answer(_SUNNY), user(ASK_WORD)]


def result(text: str) -> list[Json]:
    return [user(ASK_WEATHER), *_step(result=text)]


def first_result(text: str) -> list[Json]:
    return [*result(text), *_step(city="Lyon", call_id="f5g6h7i8j")]


def earlier_result(text: str) -> list[Json]:
    return [*result(text), _answer(_SUNNY), user(ASK_WORD)]


def reasoning(text: str) -> list[Json]:
    """Under both of its names, since a server reads only one."""
    called, answered = _step()
    return [user(ASK_WEATHER), called | {"reasoning": text, "reasoning_content": text}, answered]


def image() -> list[Json]:
    url = f"data:image/png;base64,{base64.b64encode(_grey_png()).decode()}"
    parts = [{"type": "text", "text": ASK_COLOUR}, {"type": "image_url", "image_url": {"url": url}}]
    return [{"role": "user", "content": parts}]


def _answer(text: str) -> Json:
    return {"role": "assistant", "content": text}


def _step(city: str = "Paris", result: str = _SUNNY, call_id: str = "a1b2c3d4e") -> list[Json]:
    """Some templates accept only ids of nine letters and digits."""
    function = {"name": WEATHER, "arguments": json.dumps({"city": city})}
    called = _answer("") | {"tool_calls": [{"id": call_id, "type": "function", "function": function}]}
    return [called, {"role": "tool", "tool_call_id": call_id, "content": result}]


def _grey_png() -> bytes:
    header = struct.pack(">IIBBBBB", _IMAGE_SIDE, _IMAGE_SIDE, 8, 2, 0, 0, 0)  # 8 bits each of red, green and blue
    rows = (b"\0" + b"\x80" * 3 * _IMAGE_SIDE) * _IMAGE_SIDE
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
