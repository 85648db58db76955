"""Checks that a streamed reply says what the whole reply says."""

from rawgate.commands.doctor import payloads
from rawgate.commands.doctor.calls import lost_call
from rawgate.commands.doctor.client import accepted
from rawgate.commands.doctor.probe import Probe
from rawgate.commands.doctor.replies import ObservedReply
from rawgate.commands.doctor.results import Result
from rawgate.core.request import Json


async def streaming(probe: Probe) -> Result:
    request, pairs = _request(probe), []
    # Even greedy output varies, as with a cold and a warm cache. Only a difference that repeats is the layer's.
    for _ in range(2):
        whole, streamed = await probe.client.generate(request), await _stream(probe, request)
        if whole.blames_model or streamed.blames_model:
            return Result("model", "bad output, reported", (whole if whole.blames_model else streamed).complaint)
        if broken := _broken(probe, request, accepted(whole), streamed):
            return broken
        if _same(whole, streamed):
            return Result("ok", "same call" if whole.calls else "same text")
        pairs.append((whole, streamed))
    if all(_same(first, second) for first, second in zip(*pairs, strict=True)):
        said = [probe.client.quotable(_gist(reply)) for reply in (whole, streamed)]
        return Result("fault", "differs", f"Twice, the whole reply was {said[0]} and the streamed one {said[1]}.")
    if all(whole.calls and not streamed.calls for whole, streamed in pairs):
        return Result("fault", "call missing", "Twice, the whole reply held a call and the streamed one none.")
    return Result("model", "varies between runs", "The model's replies vary at temperature 0.")


def _request(probe: Probe) -> Json:
    """One that is known to give a call, if there is any: calls are what streams get wrong."""
    if probe.passed("one_tool"):
        return payloads.one_tool()
    return payloads.required_call() if probe.passed("required_call") else payloads.asking(payloads.ASK_WORD)


async def _stream(probe: Probe, request: Json) -> ObservedReply:
    reply = await probe.client.generate(request | {"stream": True, "stream_options": {"include_usage": True}})
    return await probe.client.generate(request | {"stream": True}) if reply.refused else reply


def _broken(probe: Probe, request: Json, whole: ObservedReply, streamed: ObservedReply) -> Result | None:
    if streamed.refused:
        return Result("refused", f"says so ({streamed.status})", streamed.complaint)
    if not accepted(streamed).finish:
        return Result("fault", "breaks off", "The stream ended without a `finish_reason`.")
    if lost := lost_call(probe, request, streamed):
        return Result("fault", lost.summary, f"When streamed: {lost.detail}")
    return None


def _same(one: ObservedReply, other: ObservedReply) -> bool:
    if one.calls or other.calls:
        return _gist(one) == _gist(other)
    short, long = sorted((one.answer, other.answer), key=len)
    # At the token limit, a stream may still hold back its last few characters.
    return short == long or (one.cut and other.cut and bool(short) and long.startswith(short))


def _gist(reply: ObservedReply) -> str:
    calls = [
        f"{c.name}({c.text if c.arguments is None else sorted(c.arguments.items())})" for c in reply.calls.values()
    ]
    return f"`{', '.join(calls) or reply.answer}`"
