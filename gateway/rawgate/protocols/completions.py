"""OpenAI's Completions API, `POST /v1/completions`: a prompt that is passed on as it is, or a gap to fill."""

import time

from msgspec import Struct, structs

from rawgate.core.errors import GatewayError, InvalidRequest
from rawgate.core.events import Event, Finish, Reply, Text
from rawgate.core.ids import new_id
from rawgate.core.request import Json
from rawgate.protocols.base import Exchange, TokenLimit, sse
from rawgate.protocols.chat import DONE, usage_fields
from rawgate.protocols.settings import SamplingFields, read_settings


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Body(SamplingFields, kw_only=True):
    prompt: str | list[str]
    suffix: str | None = None
    max_tokens: TokenLimit | None = None
    stream_options: _StreamOptions | None = None


class Completions(Exchange):
    protocol = "completions"

    def __init__(self, body: Json) -> None:
        fields = read_settings(body, _Body)
        prompts = [fields.prompt] if isinstance(fields.prompt, str) else fields.prompt
        if len(prompts) != 1 or not (prompts[0] or fields.suffix):
            raise InvalidRequest("`prompt` must be one text that is not empty.", "prompt")
        self.request = structs.replace(
            fields.request(), raw_prompt=prompts[0], suffix=fields.suffix or None, max_tokens=fields.max_tokens
        )
        self._wants_usage = bool(fields.stream_options and fields.stream_options.include_usage)
        self.reply_id = new_id("cmpl-")
        self._head = {
            "id": self.reply_id,
            "object": "text_completion",
            "created": int(time.time()),
            "model": fields.model,
        }

    def frame(self, event: Event) -> bytes:
        if not isinstance(event, Finish):
            return sse(self._choice(event.text if isinstance(event, Text) else "", None))
        counts = sse(self._head | {"choices": [], "usage": usage_fields(event.usage)}) if self._wants_usage else b""
        return sse(self._choice("", event.reason)) + counts + DONE

    def error_frame(self, error: GatewayError) -> bytes:
        return sse(self.error_body(error))

    def whole(self, reply: Reply) -> Json:
        return self._choice(reply.text, reply.finish.reason) | {"usage": usage_fields(reply.finish.usage)}

    def _choice(self, text: str, reason: str | None) -> Json:
        return self._head | {"choices": [{"index": 0, "text": text, "logprobs": None, "finish_reason": reason}]}
