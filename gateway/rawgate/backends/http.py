"""The connection to one backend. Every way in which it can fail becomes a GatewayError here."""

import asyncio
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, TypeVar

import aiohttp
import httpx
import msgspec
from httpx_aiohttp import AiohttpTransport

from rawgate.core.errors import BackendError, BackendUnavailable, ConfigError, GatewayError
from rawgate.core.request import Json

T = TypeVar("T")

HOP_HEADER = "x-rawgate-hop"  # a rawgate refuses requests that carry it, so no chain of proxies can loop
_METADATA_SECONDS = 30
_MAX_BYTES = 128 * 2**20  # the largest vocabularies take about 25 MB
_FAULTS = (httpx.HTTPError, aiohttp.ClientError, OSError)


class Refusal(BackendError):
    """An error status. A backend turns those that it understands into something more exact."""

    def __init__(self, where: str, http_status: int, detail: str) -> None:
        super().__init__(f"{where} answered with status {http_status}: {detail}")
        self.http_status, self.detail = http_status, detail


class Http:
    def __init__(self, name: str, url: str, api_key: str | None = None, ca_file: str | None = None) -> None:
        self.name, self.url = name, url
        self.where = f"The backend `{name}` at {url}"
        self._headers = httpx.Headers({"host": httpx.URL(url).netloc.decode(), "content-type": "application/json"})
        self._headers.update({HOP_HEADER: "1", "accept-encoding": "identity"})
        self._key = (api_key or "").strip()
        if self._key:
            self._headers["authorization"] = f"Bearer {self._key}"
        try:
            self._tls: ssl.SSLContext | bool = ssl.create_default_context(cafile=ca_file) if ca_file else True
        except OSError as error:
            raise ConfigError(f"`backends.{name}.ca_file`: {ca_file} holds no certificate: {error}") from None
        # The bare transport follows no redirect and reads no proxy variable, so prompts go nowhere else.
        self._transport = AiohttpTransport(client=self._session)

    def _session(self) -> aiohttp.ClientSession:
        # Servers close idle connections after about five seconds; ours must go first.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=3, ssl=self._tls)
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def fetch(self, kind: type[T], path: str, body: Json | None = None) -> T:
        """A GET, or a POST of `body`, that does not wait for a model."""
        try:
            async with asyncio.timeout(_METADATA_SECONDS), aclosing(self._read(path, body)) as blocks:
                return self.decode(await self._join(blocks), kind)
        except TimeoutError:
            raise BackendUnavailable(f"{self.where} did not answer in {_METADATA_SECONDS} seconds.") from None

    async def lines(self, path: str, body: Json) -> AsyncGenerator[list[bytes], None]:
        """The reply's lines, as many at a time as have arrived."""
        pending = bytearray()
        async with aclosing(self._read(path, body)) as blocks:
            async for block in blocks:
                *lines, rest = block.split(b"\n")
                if lines and pending:
                    lines[0] = bytes(pending) + lines[0]
                    pending.clear()
                pending += rest
                if len(pending) > _MAX_BYTES:
                    raise BackendError(f"{self.where} sent a line without end.")
                yield lines
        yield [bytes(pending)]

    def decode(self, data: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BackendError(f"{self.where} sent something unexpected ({error}). Check its `kind`.") from None

    def ended_early(self) -> BackendError:
        return BackendError(f"{self.where} ended its stream without finishing the reply. Its log may say why.")

    async def _read(self, path: str, body: Json | None) -> AsyncGenerator[bytes, None]:
        response = await self._send(path, body)
        assert isinstance(response.stream, httpx.AsyncByteStream)
        try:
            if response.status_code != 200:
                raise self._refusal(response, await self._join(response.stream))
            async for block in response.stream:
                yield block
        except _FAULTS as error:
            raise BackendError(f"{self.where} broke off its reply ({_cause(error)}). Its log may say why.") from None
        finally:
            await response.stream.aclose()

    async def _send(self, path: str, body: Json | None) -> httpx.Response:
        request = httpx.Request(
            "GET" if body is None else "POST",
            self.url + path,
            headers=self._headers,
            content=None if body is None else msgspec.json.encode(body),
            extensions={"timeout": {"connect": 10}},
        )
        try:
            try:
                return await self._transport.handle_async_request(request)
            except httpx.ConnectError as error:
                # llama-server promises to keep a connection and then closes it. Nothing has been generated yet.
                if isinstance(error.__cause__, aiohttp.ClientConnectorError):
                    raise
                return await self._transport.handle_async_request(request)
        except _FAULTS as error:
            raise BackendUnavailable(f"{self.where} does not answer ({_cause(error)}). Is it running?") from None

    async def _join(self, blocks: Any) -> bytes:
        data = bytearray()
        async for block in blocks:
            data += block
            if len(data) > _MAX_BYTES:
                raise BackendError(f"{self.where} sent a reply without end.")
        return bytes(data)

    def _refusal(self, response: httpx.Response, data: bytes) -> GatewayError:
        if response.status_code == 508:
            return BackendUnavailable(
                f"{self.where} is a rawgate, not a model server. "
                "Give the model server's address with --backend or in the config; OLLAMA_HOST is only the default."
            )
        try:
            detail = error_text(msgspec.json.decode(data))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            detail = data[:300].decode(errors="replace").strip()
        if response.status_code in (401, 403):
            detail = "it wants another key. Set `api_key` on this backend."
        elif self._key:
            detail = detail.replace(self._key, "[key]")
        if response.status_code in (429, 503):
            return BackendUnavailable(f"{self.where} is busy or loading: {detail}")
        return Refusal(self.where, response.status_code, detail)


def error_text(error: Any) -> str:
    """The message in any of the shapes that servers give their errors."""
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message") or error.get("detail")):
        error = inner
    return str(error)[:500]


def _cause(error: BaseException) -> str:
    return str(error) or type(error).__name__
