"""The types of a decision, and the one way in which it asks for a generation."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from rawgate.config import ModelConfig
from rawgate.core.begun import BegunCall
from rawgate.core.errors import ContextLost, RepetitionLoop
from rawgate.core.events import Call
from rawgate.core.record import CallOutcome, Cause, Guard, Mending, Place, Record
from rawgate.core.request import Constraints, Json, Message, Request
from rawgate.families.spec import Family
from rawgate.guards.confidence import Confidence
from rawgate.guards.leftovers import Markup
from rawgate.guards.sources import Sources
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.schemas.contract import Contract

T = TypeVar("T")

Purpose = Literal[
    "first", "conclude", "repetition", "empty", "retry", "constrain", "force", "in_words", "tool_loop", "must_call",
    "continue", "requires", "refused", "load", "confirm", "leftovers", "repeat", "deny", "unsupported",
    "unsure",
]  # fmt: skip
Flow = Literal["all", "reasoning", "nothing"]  # what goes to the caller while it is written
# `abandoned`: prose where prose cannot be the reply. `no_room`: the attempt was never run.
Ended = Literal["stop", "length", "repetition", "overthought", "abandoned", "no_room"]


@dataclass(frozen=True, slots=True)
class Prepared:
    """A request, completed with its model's settings."""

    name: str
    request: Request
    contract: Contract
    pending_calls: tuple[str, ...]  # tools that must be called before an answer is accepted
    entry: ModelConfig
    family: Family
    constraints: Constraints
    record: Record  # written as things happen, so that a request that ends in an error is reported too
    markup: Markup
    sources: Sources
    history: tuple[Message, ...]  # normalised, and without the notes that later attempts add to `request`
    early: frozenset[str] = frozenset()  # tools whose calls may be sent while they are written
    unseen: frozenset[str] = frozenset()  # tools that the prompt shows by name only
    done: frozenset[str] = frozenset()  # tools that have succeeded, by the caller's results and not by our notes
    sent: tuple[Message, ...] = ()  # the caller's own messages, by which a loss is named
    reasoning_end_erased: bool = False  # nothing in the output shows where reasoning ends and the answer begins

    @property
    def output_limit(self) -> int:
        """The most tokens of each generation."""
        return self.request.max_tokens or self.entry.max_tokens

    @property
    def weighs_calls(self) -> bool:
        """Whether the probability of a call is wanted. It is not where a call is required."""
        is_free = bool(self.contract.callable) and not self.contract.forced and not self.pending_calls
        return self.entry.min_call_probability is not None and is_free and not self.request.unfinished

    def lose(self, cause: Cause, evidence: str, remedy: str, place: Place | None = None) -> None:
        """Records lost context, and by default ends the request. Agents never see a warning inside a 200."""
        self.record.losses.setdefault(cause, evidence)
        self.record.lost_message = self.record.lost_message or place
        if self.entry.on_context_loss == "error":
            raise ContextLost(f"{evidence} {remedy}")


@dataclass(frozen=True, slots=True)
class Prefill:
    """The start of the model's turn, written for it: this reasoning, closed, and then what leads up to `before`."""

    reasoning: str = ""
    before: Literal["anything", "answer", "json", "name", "arguments"] = "anything"
    words: str = ""  # the start of the answer, or the name of the tool whose arguments follow


@dataclass(frozen=True, slots=True)
class Attempt:
    purpose: Purpose
    request: Request
    flow: Flow = "nothing"
    prefill: Prefill | None = None
    schema: Json | None = None  # the output is one JSON value, and no parser reads it
    grammar: str | None = None
    spent: int = 0  # tokens of the output limit that the generation before it used


@dataclass(frozen=True, slots=True)
class Slot:
    """A place in the reply, and the call that stands there."""

    call: ParsedCall | BrokenCall
    finding: str | None = None  # why the call is invalid
    outcome: CallOutcome = "valid"
    is_told: bool = False  # the model has been told of this finding, to no avail
    confirmed: str | None = None  # a doubt that the model has answered

    @property
    def doubt(self) -> str | None:
        if isinstance(self.call, BrokenCall) or self.call.doubt == self.confirmed:
            return None
        return self.call.doubt


@dataclass(frozen=True, slots=True)
class Held:
    """A draft that was sent back to the model. The calls at `places` wait for its answer, and the others stand."""

    draft: "Draft"
    purpose: Purpose
    places: frozenset[int] = frozenset()


@dataclass(frozen=True, slots=True)
class Draft:
    """A candidate for the reply: what a generation wrote, and what the review has made of it so far."""

    ended: Ended = "stop"
    problem: str = ""  # why it ended in `repetition` or `no_room`
    text: str = ""
    reasoning: str = ""
    raw: str = ""
    calls: tuple[ParsedCall | BrokenCall, ...] = ()
    begins_with_call: bool = False
    declined: bool = False  # it wrote an empty list of calls
    stop_word: str | None = None
    tokens: int = 0
    said: str = ""  # all text of the reply so far, from this draft or an earlier one
    seen: bool = False  # some of the reply has reached the caller, and cannot be taken back
    begun: BegunCall | None = None  # the reply's first call, as far as the caller has it
    has_cut_call: bool = False  # the token limit ended the output inside a call
    ends_in_reasoning: bool = False
    is_constrained: bool = False  # it is an answer that was written under its schema
    confidence: Confidence | None = None  # in the call that it begins with, where that was wanted

    slots: tuple[Slot, ...] = ()  # `calls` move here once they are validated
    finding: str | None = None  # why the text does not fit the response format
    held: Held | None = None  # the draft that this one answers, until the two are merged
    is_restored: bool = False  # it was sent back, and the model wrote nothing in return
    preface: str = ""  # text of an earlier draft that goes out before this one's
    given_up: tuple[str, ...] = ()  # the names of calls that the model began, and that are not made

    @property
    def cut(self) -> bool:
        return self.ended == "length"

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.calls or self.slots or self.declined or self.cut or self.stop_word)

    @property
    def unsaid(self) -> str:
        """What the caller does not have yet of the text."""
        if self.text.startswith(self.said) and not self.preface:
            return self.text.removeprefix(self.said)
        if self.text:
            return f"\n\n{self.text}"
        return ""


@dataclass(frozen=True, slots=True)
class Ending:
    text: str = ""  # still to be said
    calls: tuple[Call, ...] = ()
    outcomes: tuple[CallOutcome, ...] = ()  # one for each call
    cut: bool = False
    stop_word: str | None = None


Deciding = Generator[Attempt, Draft, T]
Trip = tuple[Guard, str]  # a guard, and the detail for the log
Revising = Deciding[tuple[Prepared, Draft]]


@dataclass(frozen=True, slots=True)
class Objection:
    """Why a draft cannot be the reply, and what to do about it."""

    purpose: Purpose
    remedy: Callable[[], Revising]  # gets another draft
    give_up: Callable[[], Draft]  # gives the draft to go on with, or raises the guard's error
    limit: int = 1  # how often one request may use the remedy
    trip: Trip | None = None
    step: Mending | None = None  # counted each time that the remedy is used


class Repeating(RepetitionLoop):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft.problem)
        self.seen = draft.seen


def ask(attempt: Attempt) -> Deciding[Draft]:
    """The draft for an attempt, with its reasoning at an end. Raises Repeating."""
    draft = yield attempt
    if draft.ended == "overthought":
        prefill = Prefill(draft.reasoning)
        rest = yield replace(attempt, purpose="conclude", prefill=prefill, spent=draft.tokens)
        draft = _joined(draft, rest)
    if draft.ended == "repetition":
        raise Repeating(draft)
    return draft


def _joined(first: Draft, rest: Draft) -> Draft:
    return replace(
        rest,
        ended="length" if rest.ended == "no_room" else rest.ended,
        text=first.text + rest.text,
        reasoning=first.reasoning + rest.reasoning,
        raw=first.raw + rest.raw,
        calls=first.calls + rest.calls,
    )
