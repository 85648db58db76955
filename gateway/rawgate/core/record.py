"""What happened to one request. The pipeline only writes it; headers, logs and metrics are made from it."""

import time
from dataclasses import dataclass, field
from typing import Literal

from rawgate.core.errors import GatewayError
from rawgate.core.events import Reply
from rawgate.core.ids import new_id
from rawgate.core.request import Request

# Each of these sets is closed, so that its words can be labels and their series can start at zero.
Cause = Literal["upstream", "template", "backend", "turn", "tokens"]
Counting = Literal["exact", "approximate", "estimate"]
CallOutcome = Literal[
    "valid", "recovered", "coerced", "retried", "constrained", "forced",
    "invalid", "passed_invalid", "cut_off", "dropped", "as_text",
]  # fmt: skip
Verdict = Literal["approved", "refused", "expired", "withdrawn"]
Change = Literal[
    "removed", "shortened", "changed", "inserted", "trimmed", "reasoning_dropped", "unanswered", "not_rendered", "cut",
]  # fmt: skip
Mending = Literal["coerced", "retried", "constrained", "forced", "in_words", "confirm"]
Guard = Literal[
    "repetition", "tool_loop", "deadline", "stall", "greedy_thinking", "reasoning_budget", "output_limit",
    "empty_reply", "max_steps", "must_call", "tool_allow_list", "memory_budget", "no_room", "requires", "approval",
    "leftovers", "deny", "unsupported_answer", "rule_mismatch", "unsure_call",
]  # fmt: skip
Notice = Literal[
    "trimmed", "escaped", "calls_dropped", "call_as_text", "invalid_call_passed", "schema_keyword_ignored",
    "bare_json_mode", "part_not_shown", "recalibrated", "large_tools", "thinking_off", "tools_left_out",
    "window_ignored", "window_grown", "cache_evicted",
    "failed_over", "tool_search", "header_removed", "text_withheld", "result_without_call", "null_result",
    "value_replaced", "undeclared_arguments", "other_format", "reasoning_in_answer", "usage_estimated",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Decision:
    """The verdict on a call that waited for a person's consent."""

    id: str
    tool: str
    verdict: Verdict
    by: str = ""  # the name of the key; empty where nobody decided
    withheld: bool = False  # no call of its step went out, whatever this one's verdict


@dataclass(frozen=True, slots=True)
class Generation:
    """One call to the backend."""

    purpose: str  # "first", or why another was needed
    started: float  # seconds after the request began
    seconds: float
    prompt_tokens: int  # the backend's count, or ours where it gave none
    cached_tokens: int
    output_tokens: int


@dataclass(frozen=True, slots=True)
class Place:
    """Where in a request something was cut or changed."""

    change: Change
    index: int | None = None  # of the message, from 0; None if it is none of the messages
    role: str = ""  # or "tools", or "template"
    call_id: str = ""

    def __str__(self) -> str:
        if self.role == "tools":
            return "the tool definitions"
        if self.index is None:
            return "the template's own text"
        if self.call_id:
            return f"message {self.index} ({self.role}, call {self.call_id})"
        return f"message {self.index} ({self.role})"

    @property
    def finding(self) -> str:
        """What happened at this place, as the start of a sentence."""
        subject = str(self)
        verb = "were" if self.role == "tools" else "was"
        predicate = "lost its reasoning" if self.change == "reasoning_dropped" else f"{verb} {self.change}"
        return f"{subject[0].upper()}{subject[1:]} {predicate}"


@dataclass(frozen=True, slots=True)
class PrefixBreak:
    """The prompt does not begin with that of the conversation's last request."""

    place: Place
    since: str  # that request's id
    reread_tokens: int


@dataclass(slots=True)
class Origin:
    """Who asked. All but `key` and `identity` are the caller's own words, cut to a bounded length."""

    key: str = ""
    identity: frozenset[str | bytes] = frozenset()  # so that the caller cannot approve its own call; never shown
    conversation: str = ""
    user: str = ""
    client_request_id: str = ""
    traceparent: str = ""


@dataclass(slots=True)
class Tokens:
    """The prompt is the caller's, counted once however many generations the reply took."""

    window: int | None = None  # as the model is loaded
    max_window: int | None = None  # as far as it can grow
    counting: Counting | None = None
    expected: int | None = None
    reported: int | None = None
    unverified: bool = False  # a generation ended and the backend gave no usable count
    turn_delta: int | None = None  # reported tokens, less those of this conversation's last request
    by_role: dict[str, int] = field(default_factory=dict)
    cached: int = 0
    output: int = 0
    reasoning: int = 0


@dataclass(slots=True)
class Capture:
    """The private part of a record, for the audit log, the traces and the status page."""

    request: Request | None = None  # as the caller sent it
    transcript: list[tuple[str, str]] = field(default_factory=list)  # each generation's prompt and raw output
    reply: Reply | None = None
    error: str = ""  # in full


@dataclass(slots=True)
class Record:
    protocol: str
    id: str = field(default_factory=lambda: new_id("req_"))
    stream: bool = False
    model: str = ""  # the config's or the backend's name, never the caller's; empty if there is no such model
    family: str = ""
    backend: str = ""
    outcome: str = "disconnected"  # or "ok", or an error's code
    finish: str | None = None
    error: str = ""  # its message, less any part of a prompt or an output
    reply_id: str = ""
    is_queued: bool = False

    origin: Origin = field(default_factory=Origin)
    tokens: Tokens = field(default_factory=Tokens)
    capture: Capture | None = None  # None where nothing keeps private text

    began_at: float = field(default_factory=time.time)
    started: float = field(default_factory=time.monotonic)
    first_token_seconds: float | None = None
    seconds: float = 0.0

    generations: int = 0
    timeline: list[Generation] = field(default_factory=list)
    prefix_break: PrefixBreak | None = None
    lost_message: Place | None = None

    # The details hold counts, ids and names, but no text of a prompt or an output.
    losses: dict[Cause, str] = field(default_factory=dict)
    trips: dict[Guard, str] = field(default_factory=dict)
    notices: dict[Notice, str] = field(default_factory=dict)  # what was changed or left out
    calls: list[CallOutcome] = field(default_factory=list)
    call_probability: float | None = None  # that the reply opens with a call, where it did and a threshold is set
    recoveries: list[str] = field(default_factory=list)  # the parser's words
    mending: list[Mending] = field(default_factory=list)
    approvals: list[Decision] = field(default_factory=list)

    def note_error(self, error: GatewayError) -> None:
        self.outcome = error.code
        self.error = error.public
        if self.capture:
            self.capture.error = error.message

    def note_window(self, window: int, most: int, asked: int | None) -> None:
        self.tokens.window = window
        self.tokens.max_window = most
        if asked and asked > most:
            self.notices["window_ignored"] = f"`num_ctx` asks for {asked}, and the model can have at most {most}"

    def note_first_token(self) -> None:
        if self.first_token_seconds is None:
            self.first_token_seconds = time.monotonic() - self.started

    def note_generation(self, prompt: str, output: list[str], tokens: int) -> None:
        self.generations += 1
        self.tokens.output += tokens
        if self.capture:
            self.capture.transcript.append((prompt, "".join(output)))
