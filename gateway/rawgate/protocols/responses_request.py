"""Decodes a request to OpenAI's Responses API."""

from typing import Literal

from msgspec import Struct, field, structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json, Message, Request, ResponseFormat
from rawgate.protocols import base
from rawgate.protocols.base import Name, TokenLimit, typed
from rawgate.protocols.response_store import Shelf
from rawgate.protocols.responses_items import is_unfinished, read_history
from rawgate.protocols.responses_tools import Choice, Toolbox
from rawgate.protocols.settings import Reasoning, Settings, limited, read_settings

_LOGPROBS = "message.output_text.logprobs"

Items = list[tuple[str, Json]]  # each with its place in the request


class _Reference(Struct):
    id: Name


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"] = "text"
    name: str = "response"
    description: str | None = None
    schema: Json | None = None


class _Text(Struct):
    format: _Format | None = None


class _Settings(Struct):
    reasoning: Reasoning | None = None
    text: _Text | None = None


class Body(Settings, kw_only=True):
    input: str | list[Json] = field(default_factory=list)
    previous_response_id: str | None = None
    store: bool | None = None
    instructions: str | None = None
    tools: list[Json] | None = None
    tool_choice: Literal["none", "auto", "required"] | Choice | None = None
    text: _Text | None = None
    reasoning: Reasoning | None = None
    max_output_tokens: TokenLimit | None = None
    include: list[str] | None = None
    metadata: Json | None = None

    @property
    def text_format(self) -> _Format:
        return (self.text and self.text.format) or _Format()


def read(body: Json) -> Body:
    fields = read_settings(body, Body)
    if _LOGPROBS in (fields.include or ()):
        raise InvalidRequest(f"rawgate cannot give `{_LOGPROBS}`. Leave it out of `include`.", "include")
    return fields


def whole_input(body: Body, shelf: Shelf) -> Items:
    """The input, with what was stored in place of each reference."""
    items: Items = []
    if body.previous_response_id:
        items += [("previous_response_id", item) for item in shelf.conversation(body.previous_response_id)]
    if isinstance(body.input, str):
        return [*items, ("input", {"role": "user", "content": body.input})]
    for index, item in enumerate(body.input):
        at = f"input[{index}]"
        if _is_reference(item):
            item = shelf.item(typed(item, _Reference, at).id, at)
        items.append((at, item))
    return items


def decode(body: Body, items: Items, toolbox: Toolbox) -> Request:
    messages = read_history(items, toolbox)
    if body.instructions:
        messages.insert(0, Message("system", (body.instructions,)))
    if not messages:
        raise InvalidRequest("`input` is missing or holds no message.", "input")
    tools, choice = toolbox.settle(body.tool_choice)
    request = limited(body.request(), body.max_output_tokens)
    effort, wanted = _updated(request.reasoning_effort, body.text_format, items)
    request = structs.replace(
        request,
        messages=tuple(messages),
        tools=tools,
        tools_left_out=tuple(dict.fromkeys(toolbox.left_out)),
        tool_choice=choice,
        response_format=_format(wanted) or request.response_format,
        reasoning_effort=effort,
    )
    if items and is_unfinished(items[-1][1]) and not request.response_format:
        return base.continued(request)
    return request


def _is_reference(item: Json) -> bool:
    if item.get("type") is None:
        return item.keys() - {"type"} == {"id"}
    return bool(item["type"] == "item_reference")


def _updated(effort: str | None, wanted: _Format, items: Items) -> tuple[str | None, _Format]:
    """Each setting holds until a later `configuration_update` changes it."""
    for at, item in items:
        if item.get("type") != "configuration_update":
            continue
        update = typed(item, _Settings, at)
        if update.reasoning and update.reasoning.effort:
            effort = update.reasoning.effort
        if update.text and update.text.format:
            wanted = update.text.format
    return effort, wanted


def _format(wanted: _Format) -> ResponseFormat | None:
    if wanted.type != "json_schema":
        return None if wanted.type == "text" else ResponseFormat()
    if wanted.schema is None:
        raise InvalidRequest("`text.format.schema` is missing.", "text.format.schema")
    return ResponseFormat(wanted.schema, wanted.description or "")
