"""The part of a record that is not private. It is the log line, and a row of the status page."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from rawgate.core.record import CallOutcome, Counting, Decision, Generation, Mending, Place, PrefixBreak, Record

_DETAIL_CHARACTERS = 500  # details quote ids and names, whose length the caller chooses
UNFAILED = ("ok", "disconnected")


class Summary(Struct, frozen=True, kw_only=True):
    time: datetime
    level: str
    request_id: str
    protocol: str
    stream: bool
    model: str
    family: str
    backend: str
    outcome: str
    finish: str | None
    error: str
    reply_id: str
    key: str
    conversation: str
    user: str
    client_request_id: str
    traceparent: str
    window: int | None
    max_window: int | None = None
    counting: Counting | None
    expected_tokens: int | None
    reported_tokens: int | None
    delta: int | None
    turn_delta: int | None
    unverified: bool
    tokens_by_role: dict[str, int]
    cached_tokens: int
    output_tokens: int
    reasoning_tokens: int
    generations: int
    timeline: list[Generation]
    prefix_break: PrefixBreak | None
    lost_message: Place | None
    losses: dict[str, str]
    guards: dict[str, str]
    notices: dict[str, str]
    calls: list[CallOutcome]
    call_probability: float | None = None
    recoveries: list[str]
    mending: list[Mending]
    approvals: list[Decision]
    first_token_seconds: float | None
    seconds: float

    @property
    def failed(self) -> bool:
        return self.outcome not in UNFAILED

    @property
    def troubled(self) -> bool:
        return self.level != "info"


def summarise(record: Record) -> Summary:
    expected, reported, first_token = record.tokens.expected, record.tokens.reported, record.first_token_seconds
    is_troubled = record.losses or record.trips.keys() - {"unsure_call"} or record.outcome not in UNFAILED
    return Summary(
        time=datetime.fromtimestamp(record.began_at, UTC),
        level="warning" if is_troubled else "info",
        request_id=record.id,
        protocol=record.protocol,
        stream=record.stream,
        model=record.model,
        family=record.family,
        backend=record.backend,
        outcome=record.outcome,
        finish=record.finish,
        error=shorten(record.error, _DETAIL_CHARACTERS),
        reply_id=record.reply_id,
        key=record.origin.key,
        conversation=record.origin.conversation,
        user=record.origin.user,
        client_request_id=record.origin.client_request_id,
        traceparent=record.origin.traceparent,
        window=record.tokens.window,
        max_window=record.tokens.max_window,
        counting=record.tokens.counting,
        expected_tokens=expected,
        reported_tokens=reported,
        delta=None if expected is None or reported is None else expected - reported,
        turn_delta=record.tokens.turn_delta,
        unverified=record.tokens.unverified,
        tokens_by_role=record.tokens.by_role,
        cached_tokens=record.tokens.cached,
        output_tokens=record.tokens.output,
        reasoning_tokens=record.tokens.reasoning,
        generations=record.generations,
        timeline=record.timeline,
        prefix_break=record.prefix_break,
        lost_message=record.lost_message,
        losses=_details(record.losses),
        guards=_details(record.trips),
        notices=_details(record.notices),
        calls=record.calls,
        call_probability=record.call_probability,
        recoveries=record.recoveries,
        mending=record.mending,
        approvals=record.approvals,
        first_token_seconds=None if first_token is None else round(first_token, 4),
        seconds=round(record.seconds, 4),
    )


def shorten(text: str, limit: int) -> str:
    """Keeps both ends, and says how much is missing between them."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} [… {len(text) - 2 * half:,} characters left out …] {text[-half:]}"


def _details(details: Mapping[Any, str]) -> dict[str, str]:
    return {word: shorten(text, _DETAIL_CHARACTERS) for word, text in details.items()} if details else {}
