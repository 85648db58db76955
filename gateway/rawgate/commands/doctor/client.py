"""Requests to one endpoint, made as an agent would make them."""

import asyncio
from contextlib import suppress
from typing import Any

import httpx
import msgspec

from rawgate.backends.http import error_text
from rawgate.commands.doctor.replies import ObservedReply
from rawgate.commands.doctor.results import CannotTell
from rawgate.commands.doctor.targets import Target
from rawgate.core.chat_reply import Body
from rawgate.core.request import Json

_METADATA_SECONDS = 10
_SHORT_REPLY, _THINKING_REPLY = 64, 1024  # tokens


class Client:
    def __init__(self, target: Target, seconds: float) -> None:
        self.target, self._seconds, self._stalled = target, seconds, False
        headers = {"authorization": f"Bearer {target.key}"} if target.key else {}
        # The transport reads the variables that name certificates; the client would also read those for proxies.
        transport = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))
        timeout = httpx.Timeout(None, connect=_METADATA_SECONDS)
        self._http = httpx.AsyncClient(headers=headers, timeout=timeout, transport=transport, trust_env=False)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def get(self, path: str) -> Json:
        """Empty where the server has no such route."""
        with suppress(httpx.HTTPError, httpx.InvalidURL, TimeoutError, msgspec.DecodeError, UnicodeError):
            async with asyncio.timeout(min(self._seconds, _METADATA_SECONDS)):
                response = await self._http.get(self.target.url + path)
            if response.is_success:
                return msgspec.json.decode(response.content, type=dict[str, Any])
        return {}

    async def count(self, request: Json) -> ObservedReply:
        """For `prompt_tokens` alone, which no weakness of the model can change."""
        return await self._chat(request | {"max_tokens": 1})

    async def generate(self, request: Json) -> ObservedReply:
        """Only a model that spends the few tokens on reasoning gets more."""
        for limit in (_SHORT_REPLY, _THINKING_REPLY):
            if not (reply := await self._chat(request | {"max_tokens": limit})).still_thinking:
                return reply
        raise CannotTell("still reasoning", f"The model was still reasoning after {_THINKING_REPLY:,} tokens.")

    def quotable(self, text: str) -> str:
        """A server's words on one short line. Some servers repeat the key that they were sent."""
        text = text.replace(self.target.key, "[key]") if self.target.key else text
        line = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
        return line if len(line) <= 300 else f"{line[:300]}…"

    async def _chat(self, request: Json) -> ObservedReply:
        late = f"It did not answer in {self._seconds:g} seconds. On a slow machine, raise --timeout."
        if self._stalled:  # it may still be at work, and every further check would wait as long
            raise CannotTell("not tried", late)
        body = {"model": self.target.model, "temperature": 0} | request
        url = f"{self.target.url}/v1/chat/completions"
        try:
            # One deadline for the whole reply, since heartbeats would keep a read timeout from ever firing.
            async with asyncio.timeout(self._seconds):
                return self._read(await self._http.post(url, json=body))
        except TimeoutError:
            self._stalled = True
            raise CannotTell("timed out", late) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = self.quotable(str(error) or type(error).__name__).rstrip(".")
            raise CannotTell("no answer", f"The connection failed ({cause}). Is the server running?") from None

    def _read(self, response: httpx.Response) -> ObservedReply:
        notices = response.headers.get("x-rawgate-notices", "")
        reply = ObservedReply(
            response.status_code,
            trimmed="trimmed" in notices,
            estimated="usage_estimated" in notices,
            garbled="tokens" in response.headers.get("x-rawgate-context-loss", ""),
        )
        if not response.is_success:
            try:
                return self._failed(reply, response.json())
            except ValueError:
                return self._failed(reply, response.text.strip() or response.reason_phrase)
        streamed = "event-stream" in response.headers.get("content-type", "") or response.content.startswith(b"data:")
        events = [line[5:].strip() for line in response.content.splitlines() if line.startswith(b"data:")]
        try:
            for event in events if streamed else [response.content]:
                if streamed and event in (b"", b"[DONE]"):
                    continue
                if (body := msgspec.json.decode(event, type=Body)).error:
                    return self._failed(reply, body.error)
                if not streamed and not body.choices:
                    raise msgspec.DecodeError("it has no `choices`")
                reply.add(body)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise CannotTell("unreadable reply", f"Its reply is not a chat completion ({error}).") from None
        return reply

    def _failed(self, reply: ObservedReply, error: Any) -> ObservedReply:
        inner = error.get("error", error) if isinstance(error, dict) else error
        reply.code = str(inner.get("code") or "") if isinstance(inner, dict) else ""
        reply.error = self.quotable(error_text(error)) or "no reason given"
        return reply


def accepted(reply: ObservedReply) -> ObservedReply:
    """For an error that says nothing about the check in hand."""
    if reply.error:
        raise CannotTell("window too small" if reply.too_long else f"error {reply.status}", reply.complaint)
    return reply
