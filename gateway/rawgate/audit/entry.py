"""An entry of the audit log as types, and what went wrong in it. A field that an earlier release lacks is empty."""

import re
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from rawgate.audit.marks import Mark
from rawgate.core.request import Json
from rawgate.telemetry.audit import VERSION
from rawgate.telemetry.recent import alarm_of
from rawgate.telemetry.summary import UNFAILED

_ABOUT_A_TOOL = ("invalid_tool_call", "tool_loop", "call_missing", "call_out_of_order", "call_refused", "call_denied")
_NAME = re.compile(r"[\w-]+(?:[.:/][\w-]+)*")


class Function(Struct):
    name: str
    arguments: str = ""


class Named(Struct):
    """A tool, or a call to one."""

    function: Function
    id: str = ""


class Message(Struct):
    role: str = "assistant"
    content: str | list[Json] | None = None
    tool_calls: list[Named] | None = None
    reasoning: str | None = None
    tool_call_id: str | None = None
    name: str | None = None

    @property
    def calls(self) -> list[Function]:
        return [call.function for call in self.tool_calls or ()]

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(str(part.get("text", f"[{part.get('type')}]")) for part in self.content)
        return self.content or ""


class LoggedReply(Struct):
    message: Message
    finish_reason: str | None = None


class Request(Struct):
    model: str = ""
    messages: list[Message] = []
    tools: list[Named] = []


class Generation(Struct):
    prompt: str
    output: str


class Record(Struct):
    request_id: str
    time: Annotated[datetime, Meta(tz=True)]
    outcome: str
    protocol: str = ""
    model: str = ""
    backend: str = ""
    key: str = ""
    conversation: str = ""
    user: str = ""
    reply_id: str = ""
    client_request_id: str = ""
    traceparent: str = ""
    error: str = ""
    reported_tokens: int | None = None
    output_tokens: int = 0
    generations: int = 0
    seconds: float = 0
    timeline: list[Json] = []
    lost_message: Json | None = None
    losses: dict[str, str] = {}
    guards: dict[str, str] = {}
    notices: dict[str, str] = {}
    calls: list[str] = []

    @property
    def ids(self) -> list[str]:
        """Each id by which someone may know the request."""
        trace_id = self.traceparent.split("-")[1:2]
        return [each for each in (self.request_id, self.reply_id, self.client_request_id, *trace_id) if each]


class Entry(Struct):
    record: Record
    request: Request | None = None
    generations: list[Generation] = []
    reply: LoggedReply | None = None
    error: str | None = None
    stored: Any = None  # as it stands in the log
    mark: Mark | None = None  # the latest of its turn

    @property
    def messages(self) -> list[Message]:
        return self.request.messages if self.request else []

    @property
    def failures(self) -> list[str]:
        """An error's code. A loss or an invalid call that the config let through is a failure too."""
        record = self.record
        if record.outcome not in UNFAILED:
            return [record.outcome]
        kinds = []
        if record.losses:
            kinds.append("context_loss_warned")
        if "passed_invalid" in record.calls:
            kinds.append("invalid_call_passed")
        return kinds

    @property
    def alarm(self) -> str:
        """Its kind, as on the status page. Empty if there is none."""
        record = self.record
        return alarm_of(record.outcome, record.losses, record.calls, record.guards)

    @property
    def called_tools(self) -> list[str]:
        return [call.name for call in self.reply.message.calls] if self.reply else []

    @property
    def failed_tools(self) -> list[str]:
        """Those that the error names. Where it names none, the offered tools in the model's first output."""
        if self.record.outcome in _ABOUT_A_TOOL:
            return self._in_error() or self._offered_in(self.generations[0].output if self.generations else "")
        # The outcomes of delivered calls come last, in the calls' order.
        pairs = zip(reversed(self.called_tools), reversed(self.record.calls), strict=False)
        return sorted({name for name, outcome in pairs if outcome == "passed_invalid"})

    def _in_error(self) -> list[str]:
        error = self.record.error
        if self.record.outcome == "tool_loop":
            return self._offered_in(error.partition(" with the same")[0].partition("calling")[2])
        return re.findall(r"call to `(.*?)`", error) or self._offered_in(" ".join(re.findall(r"`(.*?)`", error)))[:1]

    def _offered_in(self, text: str) -> list[str]:
        offered = {tool.function.name for tool in self.request.tools} if self.request else set()
        return [name for name in dict.fromkeys(_NAME.findall(text)) if name in offered]


def typed_entry(stored: Json | None) -> Entry:
    """Raises ValueError, with the reason, for a line that holds no entry of this version."""
    if stored is None:
        raise ValueError("it is torn, or no entry")
    if stored.get("version") != VERSION:
        raise ValueError(f"only version {VERSION} of the audit log can be read")
    try:
        return msgspec.convert(stored | {"stored": stored}, Entry)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
