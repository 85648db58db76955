"""OpenAI's Responses API: `POST /v1/responses`."""

import time

from msgspec import structs

from rawgate.core import wire
from rawgate.core.errors import GatewayError
from rawgate.core.events import Call, CallPiece, Event, Finish, Pause, Reasoning, Reply, Text, Usage
from rawgate.core.ids import new_id
from rawgate.core.request import Json, ToolCall
from rawgate.protocols import responses_request
from rawgate.protocols.base import Exchange, sse
from rawgate.protocols.response_store import ResponseStore, Shelf
from rawgate.protocols.responses_items import pack
from rawgate.protocols.responses_request import Body
from rawgate.protocols.responses_tools import Toolbox

_PARAMS = {"messages": "input", "response_format": "text.format", "max_tokens": "max_output_tokens"}


class _Prose:
    """An output item whose text arrives in pieces."""

    def __init__(self, kind: type[Text | Reasoning], index: int) -> None:
        self.kind = kind
        self.pieces: list[str] = []
        self._id = new_id("msg_" if kind is Text else "rs_")
        self.place: Json = {"item_id": self._id, "output_index": index}
        # Reasoning goes out as a summary, the one form that every SDK sends back.
        if kind is Text:
            self.part_event, self.text_event = "response.content_part", "response.output_text"
            self.place |= {"content_index": 0, "logprobs": []}
        else:
            self.part_event, self.text_event = "response.reasoning_summary_part", "response.reasoning_summary_text"
            self.place |= {"summary_index": 0}

    def part(self) -> Json:
        text = "".join(self.pieces)
        if self.kind is Text:
            return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
        return {"type": "summary_text", "text": text}

    def item(self, status: str) -> Json:
        parts = [self.part()] if self.pieces else []
        if self.kind is Text:
            return {"id": self._id, "type": "message", "role": "assistant", "status": status, "content": parts}
        return {"id": self._id, "type": "reasoning", "summary": parts}


class _Calling:
    """An output item for a call, whose arguments or free text may arrive in pieces."""

    def __init__(self, item: Json, index: int) -> None:
        is_custom = "input" in item
        self.key = "input" if is_custom else "arguments"
        self.id = new_id("ctc_" if is_custom else "fc_")
        self.event = f"response.{item['type']}_{self.key}"
        self.place: Json = {"item_id": self.id, "output_index": index}
        self.sent = 0  # characters


class Responses(Exchange):
    protocol = "responses"
    takes_pieces = True

    def __init__(self, body: Json, shelf: Shelf | None = None) -> None:
        fields = responses_request.read(body)
        self._shelf = shelf or Shelf(ResponseStore(), b"")
        items = responses_request.whole_input(fields, self._shelf)
        self._input = [item for _, item in items]
        self._tools = Toolbox(fields.tools or [])
        request = responses_request.decode(fields, items, self._tools)
        self.request = structs.replace(request, size=self._shelf.recalled)
        self.recalled = self._shelf.recalled
        stores = self._shelf.is_on and fields.store is not False
        # Without stored items, the AI SDK sends back only reasoning that has this field.
        self._packs = not stores or "reasoning.encrypted_content" in (fields.include or ())
        self._output: list[Json] = []
        self._response = _echo(fields, body.get("tool_choice")) | {"output": self._output, "store": stores}
        self.reply_id = str(self._response["id"])
        self._open: _Prose | None = None
        self._calling: _Calling | None = None
        self._frames: list[bytes] = []
        self._sequence = 0

    def frame(self, event: Event) -> bytes:
        if not self._sequence:
            self._send("response.created", response=self._response)
            self._send("response.in_progress", response=self._response)
        match event:
            case Text(text) | Reasoning(text):
                self._write(type(event), text)
            case Pause():
                self._close("completed")
            case CallPiece():
                self._piece(event)
            case Call():
                self._call(event)
            case Finish():
                self._finish(event)
            case _ if self._frames:
                pass  # the opening events are the first heartbeat
            case _ if self._calling:
                self._add(self._calling, "")
            case _ if self._open:
                # Proxies that translate the stream pass on deltas alone.
                self._write(self._open.kind, "")
            case _:
                self._send("response.in_progress", response=self._response)
        return self._flush()

    def error_frame(self, error: GatewayError) -> bytes:
        # The openai package keeps the message only from a nested `error`, and Codex reads `response.failed`.
        details = self.error_body(error)["error"]
        self._send("error", code=error.code, message=error.message, param=details["param"], error=details)
        if self._open:
            self._output.append(self._open.item("incomplete"))
        self._send("response.failed", response=self._response | {"status": "failed", "error": details})
        return self._flush()

    def whole(self, reply: Reply) -> Json:
        prose = [event for event in (Reasoning(reply.reasoning), Text(reply.text)) if event.text]
        for event in (*prose, *reply.calls, reply.finish):
            self.frame(event)
        return self._response

    @staticmethod
    def error_body(error: GatewayError) -> Json:
        body = Exchange.error_body(error)
        body["error"]["param"] = _PARAMS.get(error.param or "", error.param)
        return body

    def _write(self, kind: type[Text | Reasoning], text: str) -> None:
        prose = self._open if self._open and self._open.kind is kind else self._begin(kind)
        prose.pieces.append(text)
        self._send(f"{prose.text_event}.delta", **prose.place, delta=text)

    def _begin(self, kind: type[Text | Reasoning]) -> _Prose:
        self._close("completed")
        prose = self._open = _Prose(kind, len(self._output))
        self._send("response.output_item.added", output_index=len(self._output), item=prose.item("in_progress"))
        self._send(f"{prose.part_event}.added", **prose.place, part=prose.part())
        return prose

    def _close(self, status: str) -> None:
        if prose := self._open:
            self._open, part = None, prose.part()
            self._send(f"{prose.text_event}.done", **prose.place, text=part["text"])
            self._send(f"{prose.part_event}.done", **prose.place, part=part)
            item = prose.item(status)
            if prose.kind is Reasoning and self._packs:
                item["encrypted_content"] = pack(part["text"])
            self._done(item)

    def _piece(self, piece: CallPiece) -> None:
        item = self._tools.restore(ToolCall(piece.id, piece.name, {}), "")
        if item["type"] == "tool_search_call":
            self._send("response.in_progress", response=self._response)
            return
        calling = self._calling or self._begin_call(item)
        if calling.key == "arguments":
            self._add(calling, piece.arguments)
        elif piece.key == "input":
            self._add(calling, piece.text)

    def _call(self, event: Call) -> None:
        item = self._tools.restore(event.call, event.arguments)
        if event.fault:
            item["rawgate_invalid"] = event.fault
        if item["type"] == "tool_search_call":
            self._search(item | {"id": new_id("tsc_")})
            return
        calling = self._calling or self._begin_call(item)
        self._calling = None
        text = item[calling.key]
        self._add(calling, text[calling.sent :])
        self._send(f"{calling.event}.done", **calling.place, name=item["name"], **{calling.key: text})
        self._done(item | {"id": calling.id, "status": "completed"})

    def _search(self, item: Json) -> None:
        """Its arguments are an object, for which the API has no deltas."""
        self._close("completed")
        self._send("response.output_item.added", output_index=len(self._output), item=item | {"status": "in_progress"})
        self._done(item | {"status": "completed"})

    def _begin_call(self, item: Json) -> _Calling:
        self._close("completed")
        calling = _Calling(item, len(self._output))
        empty = item | {"id": calling.id, calling.key: "", "status": "in_progress"}
        self._send("response.output_item.added", output_index=len(self._output), item=empty)
        self._calling = calling
        return calling

    def _add(self, calling: _Calling, text: str) -> None:
        calling.sent += len(text)
        self._send(f"{calling.event}.delta", **calling.place, delta=text)

    def _done(self, item: Json) -> None:
        self._send("response.output_item.done", output_index=len(self._output), item=item)
        self._output.append(item)

    def _finish(self, finish: Finish) -> None:
        cut = finish.reason == "length"
        status = "incomplete" if cut else "completed"
        if finish.reason == "stop" and not (self._open and self._open.kind is Text) and not self._has_message():
            self._write(Text, "")  # openai-agents asks again until it gets a message
        self._close(status)
        ending = {"incomplete_details": {"reason": "max_output_tokens"}} if cut else {"completed_at": int(time.time())}
        self._response |= {"status": status, "usage": _usage(finish.usage), **ending}
        if self._response["store"]:
            self._response["store"] = self._shelf.keep(str(self._response["id"]), self._input, self._output)
        self._send(f"response.{status}", response=self._response)

    def _has_message(self) -> bool:
        return any(item["type"] == "message" for item in self._output)

    def _send(self, kind: str, **fields: object) -> None:
        if self.request.stream:
            self._frames.append(sse({"type": kind, "sequence_number": self._sequence, **fields}, kind))
        self._sequence += 1

    def _flush(self) -> bytes:
        frames, self._frames = self._frames, []
        return b"".join(frames)


def _echo(body: Body, tool_choice: object) -> Json:
    """The request's settings, which a response repeats. Strictly typed clients need each, with the API's defaults."""
    wanted = body.text_format
    given = body.sampling().given()
    shape: Json = {"type": wanted.type}
    if wanted.type == "json_schema":
        shape |= {"name": wanted.name, "description": wanted.description, "schema": wanted.schema, "strict": True}
    unset = {"type": "function", "description": None, "parameters": None, "strict": None}
    sampling = {"temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}
    tools = [unset | tool if tool.get("type", "function") == "function" else tool for tool in body.tools or ()]
    return {
        "id": new_id("resp_"),
        "object": "response",
        "created_at": int(time.time()),
        "status": "in_progress",
        "model": body.model,
        "instructions": body.instructions,
        "tools": wire.fragment(tools),
        "tool_choice": wire.fragment(tool_choice or "auto"),
        "parallel_tool_calls": body.parallel_tool_calls is not False,
        "text": wire.fragment({"format": shape}),
        "reasoning": wire.fragment(body.reasoning),
        "max_output_tokens": wire.fragment(body.max_output_tokens),
        "metadata": wire.fragment(body.metadata or {}),
        **{name: given.get(name, default) for name, default in sampling.items()},
        "top_logprobs": 0,
        "truncation": "disabled",
        "service_tier": "default",
        "previous_response_id": body.previous_response_id,
        "background": False,
        **dict.fromkeys(("completed_at", "error", "incomplete_details", "usage")),
        **dict.fromkeys(("max_tool_calls", "safety_identifier", "prompt_cache_key")),
    }


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.prompt_tokens + usage.output_tokens,
    }


class InputTokens(Responses):
    protocol = "count_tokens"

    def whole(self, reply: Reply) -> Json:
        return {"object": "response.input_tokens", "input_tokens": reply.finish.usage.prompt_tokens}
