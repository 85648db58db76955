"""Sends an entry's request again, and compares the replies."""

import difflib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import httpx
import msgspec
from msgspec import Struct, structs

from rawgate.audit.entry import Entry, Function, LoggedReply, Named
from rawgate.audit.search import Query, Search
from rawgate.commands.audit.display import message_lines
from rawgate.core.chat_reply import Usage
from rawgate.core.errors import ConfigError

_NOT_TRIED = (401, 403, 404, 429, 503)  # the request did not reach a model
_NO_REPLY = ("completions", "count_tokens", "embeddings")


class _Error(Struct):
    message: str
    code: str | int | None = None


class _Body(Struct):
    choices: list[LoggedReply] = []
    usage: Usage | None = None
    error: _Error | None = None


@dataclass(frozen=True)
class Run:
    id: str
    model: str
    outcome: str
    error: str
    reply: LoggedReply | None
    prompt_tokens: int | None
    output_tokens: int | None
    seconds: float

    @property
    def heading(self) -> str:
        tokens = ""
        if self.prompt_tokens:
            tokens = f"{self.prompt_tokens} prompt and {self.output_tokens} output tokens, "
        return f"{self.id} on {self.model}: {tokens}{self.seconds:.1f} s"

    @property
    def lines(self) -> list[str]:
        """What an agent would act on. Reasoning, ids and the spelling of arguments are left out."""
        if self.reply is None:
            return [f"outcome: {self.outcome}"]
        calls = [Named(Function(call.name, _canonical(call.arguments))) for call in self.reply.message.calls]
        message = structs.replace(self.reply.message, tool_calls=calls)
        return [f"outcome: {self.outcome}", f"finish: {self.reply.finish_reason}", *message_lines(message)]


def find_entry(search: Search, wanted: str) -> Entry:
    found = list(search.find(Query(id=wanted)))
    ids = list(dict.fromkeys(entry.record.request_id for entry in found))
    if not found:
        logs = ", ".join(map(str, search.logs))
        raise ConfigError(f"{logs}: no entry has the id `{wanted}`. `rawgate audit` lists the entries.")
    if len(ids) > 1:
        raise ConfigError(f"{len(ids)} requests have the id `{wanted}`. Name one, such as {ids[-1]}.")
    entry = found[-1]
    if entry.record.protocol in _NO_REPLY or not (entry.request and entry.request.messages):
        raise ConfigError(f"{ids[0]} is not a conversation that was to be answered, so it cannot be sent again.")
    return entry


def recorded(entry: Entry) -> Run:
    record = entry.record
    return Run(
        id=record.request_id,
        model=record.model,
        outcome=record.outcome,
        error=entry.error or record.error,
        reply=entry.reply,
        prompt_tokens=record.reported_tokens,
        output_tokens=record.output_tokens,
        seconds=record.seconds,
    )


def send_again(entry: Entry, url: str, model: str | None, api_key: str, timeout: float) -> Run:
    request = dict(entry.stored["request"])
    request["model"] = model or request.get("model") or entry.record.model
    # A conversation of its own, so that it is not compared with the turns that followed the original.
    headers = {"x-rawgate-conversation": f"replay-{entry.record.request_id}"}
    if api_key:
        headers["authorization"] = f"Bearer {api_key}"
    try:
        response = httpx.post(
            f"{url}/v1/chat/completions", json=request, headers=headers, timeout=timeout, trust_env=False
        )
    except httpx.HTTPError as error:
        cause = str(error) or type(error).__name__
        raise ConfigError(
            f"{url} does not answer: {cause}. Start `rawgate serve`, or name a gateway with --url."
        ) from None
    body = _read(response, url)
    usage = body.usage or Usage()
    return Run(
        id=response.headers.get("x-request-id", "the replay"),
        model=request["model"],
        outcome=str(body.error.code or response.status_code) if body.error else "ok",
        error=body.error.message if body.error else "",
        reply=body.choices[0] if body.choices else None,
        prompt_tokens=usage.prompt_tokens,
        output_tokens=usage.completion_tokens,
        seconds=response.elapsed.total_seconds(),
    )


def comparison(then: Run, now: Run) -> Iterator[str]:
    yield f"--- {then.heading}"
    yield f"+++ {now.heading}"
    for change, start, end, new_start, new_end in difflib.SequenceMatcher(None, then.lines, now.lines).get_opcodes():
        if change == "equal":
            yield from (f"  {line}" for line in then.lines[start:end])
        else:
            yield from (f"- {line}" for line in then.lines[start:end])
            yield from (f"+ {line}" for line in now.lines[new_start:new_end])
    for when, run in (("then", then), ("now", now)):
        if run.error:
            yield f"The error {when}: {run.error}"
    yield "The reply is the same." if then.lines == now.lines else "The reply differs."


def _read(response: httpx.Response, url: str) -> _Body:
    body = _Body()
    with suppress(msgspec.DecodeError, UnicodeError):
        body = msgspec.json.decode(response.content, type=_Body)
    if response.status_code in _NOT_TRIED or not (body.error or body.choices):
        problem = body.error.message if body.error else f"This is not a chat completion: {response.text[:300]}"
        hint = " Give a key with --api-key or RAWGATE_API_KEY." if response.status_code == 401 else ""
        raise ConfigError(f"{url} answered with status {response.status_code}. {problem}{hint}")
    return body


def _canonical(arguments: str) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(arguments), sort_keys=True, ensure_ascii=False)
    return arguments
