"""OpenAI's Completions API, `POST /v1/completions`: a prompt that is passed on as it is, or a gap to fill."""

import time
from itertools import accumulate

from msgspec import Struct, structs

from rawgate.core.errors import GatewayError, InvalidRequest
from rawgate.core.events import Event, Finish, NextChoice, Reply, Text
from rawgate.core.ids import new_id
from rawgate.core.logprobs import Logprobs
from rawgate.core.request import Json
from rawgate.protocols.base import Choices, Exchange, TokenLimit, TopLogprobs, sse
from rawgate.protocols.chat import DONE, usage_fields
from rawgate.protocols.settings import SamplingFields, read_settings


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Body(SamplingFields, kw_only=True):
    prompt: str | list[str]
    suffix: str | None = None
    max_tokens: TokenLimit | None = None
    n: Choices | None = None
    logprobs: TopLogprobs | bool | None = None
    stream_options: _StreamOptions | None = None


class Completions(Exchange):
    protocol = "completions"

    def __init__(self, body: Json) -> None:
        fields = read_settings(body, _Body)
        prompts = [fields.prompt] if isinstance(fields.prompt, str) else fields.prompt
        if len(prompts) != 1 or not (prompts[0] or fields.suffix):
            raise InvalidRequest("`prompt` must be one text that is not empty.", "prompt")
        self.request = structs.replace(
            fields.request(),
            raw_prompt=prompts[0],
            suffix=fields.suffix or None,
            max_tokens=fields.max_tokens,
            choices=fields.n or 1,
            logprobs=None if fields.logprobs is None or fields.logprobs is False else int(fields.logprobs),
        )
        self._wants_usage = bool(fields.stream_options and fields.stream_options.include_usage)
        self.reply_id = new_id("cmpl-")
        self._head = {
            "id": self.reply_id,
            "object": "text_completion",
            "created": int(time.time()),
            "model": fields.model,
        }
        self._index = 0
        self._offset = 0  # characters of this choice's tokens so far

    def frame(self, event: Event) -> bytes:
        match event:
            case Text(text, logprobs):
                return self._chunk(self._part(text, logprobs, None))
            case NextChoice(finish):
                return self._chunk(self._part("", (), finish.reason))
            case Finish(reason, usage):
                counts = sse(self._head | {"choices": [], "usage": usage_fields(usage)}) if self._wants_usage else b""
                return self._chunk(self._part("", (), reason)) + counts + DONE
        return self._chunk(self._part("", (), None))

    def error_frame(self, error: GatewayError) -> bytes:
        return sse(self.error_body(error))

    def whole(self, reply: Reply) -> Json:
        choices = [self._part(choice.text, choice.logprobs, choice.finish.reason) for choice in reply.choices]
        return self._head | {"choices": choices, "usage": usage_fields(reply.choices[-1].finish.usage)}

    def _chunk(self, choice: Json) -> bytes:
        return sse(self._head | {"choices": [choice]})

    def _part(self, text: str, tokens: Logprobs, reason: str | None) -> Json:
        """More of the current choice. A reason ends it."""
        part = {"index": self._index, "text": text, "logprobs": self._logprobs(tokens), "finish_reason": reason}
        if reason:
            self._index += 1
            self._offset = 0
        return part

    def _logprobs(self, tokens: Logprobs) -> Json | None:
        if self.request.logprobs is None:
            return None
        *offsets, self._offset = accumulate((len(item.token) for item in tokens), initial=self._offset)
        return {
            "tokens": [item.token for item in tokens],
            "token_logprobs": [item.logprob for item in tokens],
            "top_logprobs": [{top.token: top.logprob for top in item.top_logprobs} for item in tokens],
            "text_offset": offsets,
        }
