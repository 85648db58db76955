"""Where a request comes from: its conversation, and the ids by which the caller knows it."""

import hashlib
import re
from typing import Any

from rawgate.core.record import Record
from rawgate.core.request import Json, Request

_LONGEST = 128
_ENDS = 4096  # characters at each end of a message, which tell it from others well enough
_CONVERSATION_HEADERS = (
    b"x-rawgate-conversation", b"x-conversation-id", b"x-session-id", b"session-id", b"session_id",
    b"x-session-affinity", b"x-claude-code-session-id", b"x-litellm-session-id",
)  # fmt: skip
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_PLAIN = re.compile(r"[!-~]{1,128}")


def note_headers(record: Record, headers: dict[bytes, bytes]) -> None:
    record.origin.client_request_id = _bounded(headers.get(b"x-request-id") or headers.get(b"x-client-request-id"))
    traceparent = _bounded(headers.get(b"traceparent"))
    if _TRACEPARENT.fullmatch(traceparent):
        record.origin.traceparent = traceparent
    for name in _CONVERSATION_HEADERS:
        if headers.get(name):
            record.origin.conversation = _as_id(headers[name].decode(errors="replace"))
            return


def note_body(record: Record, body: Json) -> None:
    metadata = body.get("metadata")
    if not isinstance(metadata, dict):
        metadata = {}
    record.origin.user = _bounded(body.get("user") or body.get("safety_identifier") or metadata.get("user_id"))
    for given in (metadata.get("conversation_id"), metadata.get("session_id"), body.get("prompt_cache_key")):
        if isinstance(given, str) and given and not record.origin.conversation:
            record.origin.conversation = _as_id(given)


def derived_conversation(request: Request, key: str) -> str:
    """An id made from the first user message. The system text is left out, since agents put the time in it."""
    opening = next((message.text for message in request.messages if message.role == "user"), None)
    if opening is None:
        return _digest(f"{key} {(request.raw_prompt or '')[:_ENDS]}")
    return _digest(f"{key} {opening[:_ENDS]} {opening[-_ENDS:]}")


def _as_id(given: str) -> str:
    """The caller's id, or its digest if it could not stand in a header."""
    return given if _PLAIN.fullmatch(given) else _digest(given)


def _digest(text: str) -> str:
    return "conv_" + hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _bounded(value: Any) -> str:
    if isinstance(value, bytes):
        return value[:_LONGEST].decode(errors="replace")
    return value[:_LONGEST] if isinstance(value, str) else ""
