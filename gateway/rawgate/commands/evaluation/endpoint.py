"""An OpenAI-compatible endpoint. It tells a refused request, which is scored, from an outage, which is not."""

import time
from contextlib import suppress
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Struct

from rawgate.commands.evaluation.origin import Origin, find_origin, row_of
from rawgate.core.chat_reply import Body, Choice, Usage
from rawgate.core.request import Json

RETRY_SECONDS = (1.0, 4.0)
UNLOAD_SECONDS = 10.0
_BUSY = {429, 503}
_RELAYED = {408, 502, 504}  # a proxy's words for an outage, and also for a request that always fails behind it
_WRONG_SETUP = {401, 402, 403, 404, 405, 407}


class Unavailable(Exception):
    """The endpoint cannot serve this model now, whatever the task."""


class Refused(Exception):
    """The endpoint works, but failed this request."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


class EndpointReply(Struct):
    message: Json  # as it came, so that fields such as the reasoning go back with the next step
    finish_reason: str | None
    prompt_tokens: int | None
    completion_tokens: int | None
    seconds: float
    call_probability: float | None = None


class Endpoint:
    def __init__(self, url: str, api_key: str | None = None, timeout: float = 600) -> None:
        self.url, self._timeout = url, timeout
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        limits = httpx.Timeout(timeout, connect=10)
        self._http = httpx.Client(base_url=url, headers=headers, timeout=limits, trust_env=False)

    def close(self) -> None:
        self._http.close()

    def chat(self, body: Json) -> EndpointReply:
        try:
            return self._ask(body)
        except Refused:
            # A model that does not fit in memory gives the same 500 as one that wrote a broken call.
            self.check(body["model"])
            raise

    def check(self, model: str) -> None:
        """Raises Unavailable unless the model answers the simplest request. This also loads it."""
        body = {"model": model, "messages": [{"role": "user", "content": "Hi"}]}
        try:
            try:
                self._ask(body | {"max_tokens": 1})
            except Refused as error:
                if "max_completion_tokens" not in str(error):  # some hosted models take only this name
                    raise
                self._ask(body | {"max_completion_tokens": 256})
        except Refused as error:
            raise Unavailable(f"{self.url} cannot run {model} even on a one-word prompt: {error}") from None

    def origin(self, model: str) -> Origin:
        return find_origin(self._get, model)

    def _get(self, path: str) -> Json:
        """Empty where the server has no such route."""
        with suppress(httpx.HTTPError, msgspec.MsgspecError, UnicodeDecodeError):
            response = self._http.get(path, headers={"cache-control": "no-cache"}, timeout=10)
            if response.is_success:
                return msgspec.json.decode(response.content, type=Json)
        return {}

    def is_rawgate(self, model: str) -> bool:
        return "rawgate" in self._get(f"/v1/models/{quote(model, safe='')}")

    def capabilities(self, model: str) -> list[str]:
        """By Ollama's API, which rawgate answers too."""
        with suppress(httpx.HTTPError, ValueError, LookupError):
            return list(self._http.post("/api/show", json={"model": model}).json()["capabilities"])
        return []

    def are_one(self, model: str, other: str) -> bool:
        """Whether two names lead to the same loaded weights."""
        digests = [row_of(self._get("/api/ps").get("models"), "name", name).get("digest") for name in (model, other)]
        return bool(digests[0]) and digests[0] == digests[1]

    def unload(self, model: str) -> bool:
        """False if the server still lists the model as loaded. Only Ollama's API can unload one."""
        if not self._is_loaded(model):
            return True
        with suppress(httpx.HTTPError):
            self._http.post("/api/generate", json={"model": model, "keep_alive": 0})
        deadline = time.monotonic() + UNLOAD_SECONDS
        while (loaded := self._is_loaded(model)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return not loaded

    def _is_loaded(self, model: str) -> bool:
        try:
            names = {row["name"].lower() for row in self._http.get("/api/ps", timeout=10).json()["models"]}
        except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError):
            return False
        return bool(names & {model.lower(), f"{model.lower()}:latest"})

    def _ask(self, body: Json) -> EndpointReply:
        for attempt, pause in enumerate((0, *RETRY_SECONDS)):
            time.sleep(pause)
            try:
                response = self._http.post("/v1/chat/completions", json=body)
            except httpx.ReadTimeout:
                raise Refused(f"no reply within {self._timeout:g} seconds") from None
            except httpx.HTTPError as error:
                problem = f"does not answer: {str(error) or type(error).__name__}"
                continue
            if response.is_success:
                return self._read(response)
            refusal = _refusal(response)
            problem = f"answered {refusal}"
            if response.status_code in _WRONG_SETUP:
                break
            if response.status_code not in (_BUSY | _RELAYED if attempt < len(RETRY_SECONDS) else _BUSY):
                raise refusal
        raise Unavailable(f"{self.url} {problem}")

    def _read(self, response: httpx.Response) -> EndpointReply:
        unreadable = Refused(f"the reply is not a chat completion: {response.text[:300]}")
        try:
            sent = msgspec.json.decode(response.content)
            body = msgspec.convert(sent, Body)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            raise unreadable from None
        choice = next(iter(body.choices or ()), Choice())
        if choice.message is None or not choice.message.has_whole_calls:
            raise unreadable
        message = sent["choices"][0]["message"]
        if isinstance(choice.message.content, list):
            message["content"] = choice.message.text
        usage = body.usage or Usage()
        seconds = response.elapsed.total_seconds()
        given = response.headers.get("x-rawgate-call-probability")
        probability = float(given) if given else None
        return EndpointReply(
            message, choice.finish_reason, usage.prompt_tokens, usage.completion_tokens, seconds, probability
        )


def _refusal(response: httpx.Response) -> Refused:
    message, code = response.text, None
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        error = response.json()["error"]
        message, code = (error, None) if isinstance(error, str) else (str(error["message"]), error.get("code"))
    return Refused(f"HTTP {response.status_code}: {message.strip()[:2000]}", code if isinstance(code, str) else None)
