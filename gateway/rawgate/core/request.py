"""The one request type. Every protocol decodes into it."""

from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct, field, structs

from rawgate.core import model_json

Json = dict[str, Any]
Role = Literal["system", "user", "assistant", "tool"]
Constraints = Literal["none", "schema", "grammar"]  # what an engine takes; one that takes grammars takes schemas too
SUMMARY = "A summary of the conversation so far:"  # the first part of a user message that the model itself wrote


class Image(Struct, frozen=True):
    data: str  # base64


class Attachment(Struct, frozen=True):
    """A part that no backend can take, such as audio or a URL. It is kept so that its loss is never silent."""

    kind: str


class Definition(Struct, frozen=True):
    """The place in a history at which a deferred tool was loaded, and what the model is shown there."""

    name: str
    text: str

    @classmethod
    def of(cls, tool: "Tool") -> Self:
        fields = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return cls(tool.name, model_json.dumps(fields))


Part = str | Image | Attachment | Definition


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: Json | str  # a string only in a history, where a client replays what is not a JSON object


class Message(Struct, frozen=True):
    role: Role
    parts: tuple[Part, ...] = ()
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # of a tool result
    name: str = ""  # of the speaker, or of the tool that gave a result

    @property
    def text(self) -> str:
        parts = self.parts
        if len(parts) == 1 and isinstance(parts[0], str):
            return parts[0]
        return "\n".join([part for part in parts if isinstance(part, str)]) if parts else ""


class Tool(Struct, frozen=True):
    name: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool = False
    deferred: bool = False  # it may be called like any other, but is shown only where a `Definition` stands


class ToolChoice(Struct, frozen=True):
    mode: Literal["none", "auto", "required"] = "auto"
    names: tuple[str, ...] | None = None  # the tools that may be called; None is all of them


class ResponseFormat(Struct, frozen=True):
    schema: Json | None = None  # None asks for any JSON object
    description: str = ""


class Sampling(Struct, frozen=True, forbid_unknown_fields=True):
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repeat_penalty: float | None = None
    seed: int | None = None

    def given(self) -> Json:
        return {name: value for name, value in structs.asdict(self).items() if value is not None}

    def over(self, defaults: Self) -> Self:
        """These values, with `defaults` filling the gaps."""
        return structs.replace(defaults, **self.given())


class Tuning(Struct, frozen=True, forbid_unknown_fields=True):
    """Settings that one request may have in place of its entry's, so that `rawgate eval --fit` can try them."""

    min_call_probability: Annotated[float, Meta(ge=0, le=1)] | None = None
    tool_search: bool | None = None


class Request(Struct, frozen=True, kw_only=True):
    model: str
    messages: tuple[Message, ...]
    unfinished: Message | None = None  # the start of the reply, which the model is to continue
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice = ToolChoice()
    parallel_calls: bool = True
    response_format: ResponseFormat | None = None
    sampling: Sampling = Sampling()
    asked_sampling: frozenset[str] = frozenset()  # what the caller set itself, which no backend may go without
    samplers: Json = field(default_factory=dict)  # sampling that only some backends take, such as `mirostat`
    choices: int = 1
    logprobs: int | None = None  # how many of the likeliest tokens to give beside each that was written
    max_tokens: int | None = None
    only_warms: bool = False  # the backend is to read the prompt into its cache, and the reply is empty
    max_reasoning_tokens: int | None = None
    stop: tuple[str, ...] = ()
    thinking: bool | None = None
    thinking_is_opt_in: bool = False  # in this protocol, where nothing says otherwise
    reasoning_effort: str | None = None
    keep_reasoning: bool | None = None  # whether the prompt shows the reasoning of earlier turns
    template_kwargs: Json = field(default_factory=dict)
    stream: bool = False
    takes_pieces: bool = False  # its stream has a place for the start of a call
    raw_prompt: str | None = None  # in place of messages: the caller has applied the template itself
    suffix: str | None = None  # what follows `raw_prompt`; the reply is what belongs between them
    tools_left_out: tuple[str, ...] = ()  # the kinds of hosted tool that were offered, which nothing here can run
    asked_window: int | None = None  # where the window starts, unless the entry fixes it
    keep_alive: float | str | None = None  # how long the model stays loaded: seconds, or a duration such as `5m`
    tuning: Tuning | None = None
    size: int = 0  # roughly how many characters of work it is
