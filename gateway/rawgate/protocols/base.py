"""What the server needs from a protocol, and the decoding that protocols share."""

import re
from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, TypeVar

import msgspec
from msgspec import Meta, Struct, structs

from rawgate.core import jsontext, model_json, wire
from rawgate.core.errors import GatewayError, InvalidRequest
from rawgate.core.events import Event, Reply
from rawgate.core.request import Attachment, Image, Json, Part, Request, Tool, ToolCall

T = TypeVar("T")

_INT32 = 2**31 - 1  # backends parse these into 32 bits
Temperature = Annotated[float, Meta(ge=0, le=100)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Penalty = Annotated[float, Meta(ge=-2, le=2)]
TopK = Annotated[int, Meta(ge=-1, le=_INT32)]
Count = Annotated[int, Meta(ge=0, le=_INT32)]
TokenLimit = Annotated[int, Meta(ge=1)]
Choices = Annotated[int, Meta(ge=1, le=128)]
TopLogprobs = Annotated[int, Meta(ge=0, le=20)]
Name = Annotated[str, Meta(min_length=1, max_length=512)]

FAILED = "Error: the tool call failed."  # no chat template has a place for such a flag, so it is said in words

TEXT_PARTS = ("text", "input_text", "output_text")
TEXT_KEYS = {
    "type",
    "text",
    "cache_control",
    "prompt_cache_breakpoint",
    "citations",
    "annotations",
    "logprobs",
    "id",
    "_meta",
}
_OTHER_PARTS = (
    "image", "image_url", "input_image", "input_audio", "audio", "video_url", "file", "input_file", "document",
    "search_result", "tool_reference", "refusal",
)  # fmt: skip
_PAYLOAD_KEYS = (
    "source", "data", "image_url", "input_audio", "video_url", "file", "file_id", "file_data", "file_url", "tool_name",
    "refusal",
)  # fmt: skip


class Grammar(Struct):
    syntax: str = ""
    definition: str = ""


class Described(Struct, kw_only=True):
    """What the APIs let a caller say about a tool, beside its name and its parameters."""

    description: str | None = None
    input_examples: list[Json] | None = None
    output_schema: Json | None = None
    strict: bool | None = None

    @property
    def about(self) -> str:
        """The description, with the tool's other fields in it, since templates show nothing else."""
        lines = [self.description] if self.description else []
        lines += [f"Example input: {model_json.dumps(example)}" for example in self.input_examples or ()]
        if self.output_schema:
            lines.append(f"Its result follows this JSON Schema: {model_json.dumps(self.output_schema)}")
        return "\n".join(lines)


class Api(ABC):
    """One request in one protocol."""

    protocol: ClassVar[str]
    recalled = 0  # bytes of stored history that the request refers to

    @abstractmethod
    def __init__(self, body: Json) -> None:
        """Decodes the request, or raises InvalidRequest."""

    @staticmethod
    def error_body(error: GatewayError) -> Json:
        kind = "invalid_request_error" if error.status < 500 else "server_error"
        return {"error": {"message": error.message, "type": kind, "param": error.param, "code": error.code}}


class Exchange(Api):
    """A request for a generated reply, and the encoding of that reply."""

    stream_type: ClassVar[str] = "text/event-stream"
    takes_pieces: ClassVar[bool] = False
    request: Request
    reply_id = ""
    reasoning_field = "reasoning"  # the entry's, set before the first frame
    prompt_tokens = 0  # our own count, set before the first frame if it is known by then

    @abstractmethod
    def frame(self, event: Event) -> bytes:
        """The next part of a streamed reply."""

    @abstractmethod
    def error_frame(self, error: GatewayError) -> bytes:
        """The end of a stream that is already open."""

    @abstractmethod
    def whole(self, reply: Reply) -> Json: ...


def read_body(data: bytes) -> Json:
    try:
        body = jsontext.loads(data)
    except ValueError as error:
        raise InvalidRequest(f"The request body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise InvalidRequest("The request body must be a JSON object.")
    return body


def typed(value: Any, kind: type[T], at: str = "", paths: dict[str, str] | None = None) -> T:
    """Converts a value, or refuses it with its place.

    `paths` says where the caller had put the fields that were moved, so that an error can name that place.
    """
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        missing = re.fullmatch(r"Object missing required field `(.*)`", problem)
        moved = paths or {}
        path = re.sub(r"(?<=^\.)\w+", lambda name: moved.get(name[0], name[0]), path.removesuffix("`"))
        param = f"{at}{path}{f'.{missing[1]}' if missing else ''}".lstrip(".")
        raise InvalidRequest(f"`{param}` is missing." if missing else f"`{param}`: {problem}.", param) from None


def sse(data: Any, event: str = "") -> bytes:
    return b"%bdata: %b\n\n" % (f"event: {event}\n".encode() if event else b"", wire.write(data))


def tool(name: str, description: str | None, parameters: Json | None, strict: bool | None = None) -> Tool:
    if not parameters or parameters.get("type") == "null":  # some generators' word for no arguments
        parameters = {"type": "object", "properties": {}}
    return Tool(name, description or "", parameters, bool(strict))


def free_text_tool(name: str, description: str | None, grammar: Grammar | None) -> Tool:
    """OpenAI's `custom` tool, as a function of one string."""
    text = {"type": "string", "description": "The tool's whole free-form input, as plain text."}
    rules = ""
    if grammar and grammar.definition:
        rules = f"`input` must follow this {grammar.syntax} grammar:\n{grammar.definition}"
    if grammar and grammar.syntax == "regex":
        text["pattern"] = f"^(?:{grammar.definition})$"
    schema = {"type": "object", "properties": {"input": text}, "required": ["input"], "additionalProperties": False}
    return tool(name, paragraphs(description, rules), schema)


def free_text(call: ToolCall, arguments: str) -> str:
    """The input of a `custom` tool. An invalid call that is let through may have none."""
    text = call.arguments.get("input") if isinstance(call.arguments, dict) else None
    return text if isinstance(text, str) else arguments


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def continued(request: Request) -> Request:
    """A final assistant message of words alone becomes the start of the reply."""
    if not request.messages:
        return request
    last = request.messages[-1]
    if last.role != "assistant" or last.calls or not all(isinstance(part, str) for part in last.parts):
        return request
    earlier = request.messages[:-1]
    if not last.text and not last.reasoning:
        return structs.replace(request, messages=earlier or request.messages)
    if request.response_format:
        raise InvalidRequest(
            "A final assistant message cannot be continued under a response format. Leave out one of them.", "messages"
        )
    return structs.replace(request, messages=earlier, unfinished=last)


def past_arguments(value: Any) -> Json | str:
    """Decodes the arguments of a past call.

    Clients replay broken calls verbatim, so what is no JSON object stays text.
    """
    if isinstance(value, dict) or value is None:
        return value or {}
    if not isinstance(value, str):
        return model_json.dumps(value)
    try:
        decoded = jsontext.loads(value) if value.strip() else {}
    except ValueError:
        return value
    return decoded if isinstance(decoded, dict) else value


def result_content(value: Any) -> Any:
    """A tool's result as text or content parts. Any other JSON, such as an object or a list of rows, is its text."""
    if value is None or isinstance(value, str):
        return value
    items = value if isinstance(value, list) else [value]
    if all(map(_is_content_part, items)):
        return items
    return model_json.dumps(value)


def _is_content_part(item: Any) -> bool:
    if not isinstance(item, dict):
        return isinstance(item, str)
    kind = item.get("type")
    if kind in TEXT_PARTS:
        return item.keys() <= TEXT_KEYS and isinstance(item.get("text"), str | None)
    return kind in _OTHER_PARTS and any(key in item for key in _PAYLOAD_KEYS)


def image_at(url: str) -> Part:
    """The gateway fetches nothing on a caller's behalf."""
    header, comma, data = url.partition(",")
    is_inline = comma and header.startswith("data:") and header.endswith(";base64")
    return Image(data) if is_inline else Attachment("image given by URL")


def stop_words(value: str | list[str] | None) -> tuple[str, ...]:
    return tuple(word for word in ([value] if isinstance(value, str) else value or ()) if word)


def seed32(seed: int | None) -> int | None:
    """The seed as backends take it: 32 bits, with -1 for none."""
    return None if seed is None or seed == -1 else seed % _INT32
