"""The connection to one backend. Every way in which it can fail becomes a GatewayError here."""

import asyncio
import copy
import errno
import ssl
import time
from collections.abc import AsyncGenerator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import aiohttp
import msgspec

from rawgate.backends.causes import cause_in, quoting
from rawgate.core.errors import BackendError, BackendUnavailable, ConfigError, GatewayError, Overloaded
from rawgate.core.request import Json

T = TypeVar("T")

HOP_HEADER = "x-rawgate-hop"  # a rawgate refuses requests that carry it, so no chain of proxies can loop
conversation: ContextVar[str] = ContextVar("conversation", default="")  # for a router behind the gateway
_METADATA_SECONDS = 30
_MAX_BYTES = 128 * 2**20  # the largest vocabularies take about 25 MB
_FAULTS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


class Refusal(BackendError):
    """An error status. A backend turns those that it understands into something more exact."""

    def __init__(self, where: str, http_status: int, detail: str) -> None:
        lead = f"{where} answered with status {http_status}"
        super().__init__(f"{lead}: {detail}", public=f"{lead}: {cause_in(detail)}")
        self.http_status, self.detail = http_status, detail


class Loading(BackendUnavailable):
    """The server is up, and will answer once it has loaded its model."""


@dataclass
class Pulse:
    """When a backend last sent a part of a generation. Listing its models shows nothing of that."""

    at: float = 0


class Http:
    def __init__(self, name: str, url: str, api_key: str | None = None, ca_file: str | None = None) -> None:
        self.name, self.url = name, url
        self.where = f"The backend `{name}` at {url}"
        self.pulse = Pulse()
        self._is_patient = False
        self._key = (api_key or "").strip()
        try:
            self._tls: ssl.SSLContext | bool = ssl.create_default_context(cafile=ca_file) if ca_file else True
        except OSError as error:
            raise ConfigError(f"`backends.{name}.ca_file`: {ca_file} holds no certificate: {error}") from None

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """It reads no proxy variable, so prompts go nowhere else."""
        headers = {HOP_HEADER: "1", "content-type": "application/json", "accept-encoding": "identity"}
        return aiohttp.ClientSession(
            # Servers close idle connections after about five seconds; ours must go first.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3, ssl=self._tls),
            headers=headers | ({"authorization": f"Bearer {self._key}"} if self._key else {}),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
        )

    def patient(self, path: str = "") -> "Http":
        """The same connections below `path`, for routes that may first load a model or wait their turn."""
        other = copy.copy(self)
        other._session = self._session
        other._is_patient = True
        other.url += path
        return other

    async def aclose(self) -> None:
        await self._session.close()

    async def fetch(self, kind: type[T], path: str, body: Json | None = None) -> T:
        """A GET, or a POST of `body`, that does not wait for a model."""
        seconds = None if self._is_patient else _METADATA_SECONDS
        try:
            async with asyncio.timeout(seconds), await self._send(path, body) as response:
                data = await self._whole(response)
        except TimeoutError:
            raise BackendUnavailable(f"{self.where} did not answer in {_METADATA_SECONDS} seconds.") from None
        return self.decode(data, kind)

    async def lines(self, path: str, body: Json) -> AsyncGenerator[list[bytes], None]:
        """The reply's lines, as many at a time as have arrived. Closing the generator closes the connection."""
        pending = bytearray()
        async with await self._send(path, body) as response:
            try:
                while block := await response.content.readany():
                    self.pulse.at = time.monotonic()
                    *lines, rest = block.split(b"\n")
                    if lines and pending:
                        lines[0] = bytes(pending) + lines[0]
                        pending.clear()
                    pending += rest
                    if len(pending) > _MAX_BYTES:
                        raise BackendError(f"{self.where} sent a line without end.")
                    yield lines
            except _FAULTS as error:
                raise self._broke_off(error) from None
        if pending:
            yield [bytes(pending)]

    def decode(self, data: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BackendError(f"{self.where} sent something unexpected ({error}). Check its `kind`.") from None

    def ended_early(self) -> BackendError:
        return BackendError(f"{self.where} ended its stream without finishing the reply. Its log may say why.")

    async def _send(self, path: str, body: Json | None) -> aiohttp.ClientResponse:
        """A response with status 200."""
        data = None if body is None else msgspec.json.encode(body)
        method = "POST" if data else "GET"
        headers = {"x-rawgate-conversation": conversation.get()} if conversation.get() else None
        send = partial(
            self._session.request, method, self.url + path, data=data, headers=headers, allow_redirects=False
        )
        try:
            try:
                response = await send()
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionResetError) as error:
                if isinstance(error, aiohttp.ClientConnectorError):
                    raise
                # llama-server promises to keep a connection and then closes it. Nothing has been generated yet.
                response = await send()
        except aiohttp.ClientResponseError:
            raise BackendError(f"{self.where} sent something that is not HTTP. Check its `url`.") from None
        except _FAULTS as error:
            if getattr(error, "errno", None) in (errno.EMFILE, errno.ENFILE):
                raise Overloaded(
                    "rawgate has as many files open as the system allows. Try again shortly, or raise `ulimit -Hn`."
                ) from None
            raise BackendUnavailable(f"{self.where} does not answer ({_cause(error)}). Is it running?") from None
        if response.status != 200:
            async with response:
                raise self._refusal(response, await self._whole(response))
        return response

    async def _whole(self, response: aiohttp.ClientResponse) -> bytes:
        data = bytearray()
        try:
            while block := await response.content.readany():
                data += block
                if len(data) > _MAX_BYTES:
                    raise BackendError(f"{self.where} sent a reply without end.")
        except _FAULTS as error:
            raise self._broke_off(error) from None
        return bytes(data)

    def _broke_off(self, error: Exception) -> BackendError:
        return BackendError(f"{self.where} broke off its reply ({_cause(error)}). Its log may say why.")

    def _refusal(self, response: aiohttp.ClientResponse, data: bytes) -> GatewayError:
        if response.status == 508:
            return BackendUnavailable(
                f"{self.where} is a rawgate, not a model server. "
                "Give the model server's address with --backend or in the config; OLLAMA_HOST is only the default."
            )
        try:
            detail = error_text(msgspec.json.decode(data))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            detail = data[:300].decode(errors="replace").strip()
        if response.status == 401:
            refusal = Refusal(self.where, response.status, "it wants another key. Set `api_key` on this backend.")
            refusal.public = refusal.message  # these words are ours
            return refusal
        if self._key:
            detail = detail.replace(self._key, "[key]")
        if response.status == 403:  # on Ollama, a `Host` that it does not allow
            refusal = Refusal(self.where, 403, f"{detail} Check this backend's `url` and `api_key`.".lstrip())
            refusal.public = f"{self.where} answered with status 403. Check this backend's `url` and `api_key`."
            return refusal
        if response.status == 503 and "loading model" in detail.lower():
            return Loading(f"{self.where} is still loading its model.")
        if response.status in (429, 503):
            return quoting(f"{self.where} is busy or loading", detail, BackendUnavailable)
        return Refusal(self.where, response.status, detail)


def error_text(error: Any) -> str:
    """The message in any of the shapes that servers give their errors."""
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message") or error.get("detail")):
        error = inner
    return str(error)[:500]


def _cause(error: BaseException) -> str:
    """Only the system's own errors are quoted. Those of the HTTP parser hold a part of the reply."""
    if isinstance(error, aiohttp.ClientConnectorError) and error.errno == errno.ECONNREFUSED:
        return "connection refused"
    if isinstance(error, OSError) and str(error):
        return str(error)
    return type(error).__name__
