"""Checks of what reaches the model. They rest on `prompt_tokens` alone."""

import secrets

from rawgate.commands.doctor import histories, payloads
from rawgate.commands.doctor.client import accepted
from rawgate.commands.doctor.probe import ENOUGH, NO_COUNT, Probe, refusal_of
from rawgate.commands.doctor.replies import ObservedReply
from rawgate.commands.doctor.results import CannotTell, Result
from rawgate.core.request import Json

_PADDING = 120
# Where no window shows: first beyond the largest usual one, then small enough for a proxy's limit on bodies.
_BLIND_WORDS = (300_000, 40_000)


async def counts(probe: Probe) -> Result:
    """Whether the counts can serve as evidence, and what the filler weighs as a user's text."""
    probe.doubt = "Its token counts could not be checked."
    opening = f"{secrets.token_hex(4)} Notes:"  # new to every cache
    first, again, long = [
        accepted(await probe.client.count(payloads.asking(text))).prompt_tokens
        for text in (opening, opening, f"{opening} {payloads.filler(probe.words)}")
    ]
    if not (first and again and long):
        summary, probe.doubt = "none reported", NO_COUNT
    elif again < first:
        summary = "cached part left out"
        probe.doubt = f"It counted one prompt as {first} tokens and then as {again}, so it leaves out what is cached."
    elif long - first < ENOUGH * probe.words:
        summary = "do not follow the text"
        probe.doubt = f"{probe.words} more words from the user took its count from {first} only to {long}."
    else:
        probe.doubt, probe.gain = "", long - first
        return Result("ok", "reported", evidence={"short": first, "long": long})
    return Result("unknown", summary, probe.doubt)


async def tool_result(probe: Probe) -> Result:
    result = await _tool_result(probe, {})
    if result.verdict == "fault" and probe.takes_tools:
        # Some layers pass results on only beside the tools, and an agent sends both.
        return await _tool_result(probe, {"tools": [payloads.weather()]})
    return result


async def _tool_result(probe: Probe, fields: Json) -> Result:
    sizes = []
    for text in ("Notes:", f"Notes: {payloads.filler(probe.words)}"):
        if (reply := await probe.client.count({"messages": histories.result(text)} | fields)).refused:
            return refusal_of("a history with a tool result", reply)
        sizes.append(probe.tokens(reply))
    gain = sizes[1] - sizes[0]
    summary, evidence = f"{gain} / {probe.gain} tokens", {"as_tool": gain, "as_user": probe.gain}
    if gain >= probe.expected(probe.words):
        return Result("ok", summary, evidence=evidence)
    detail = f"Tool results are lost: a text adds {probe.gain} tokens as `role: user` and {gain} as `role: tool`."
    return Result("fault", summary, detail, evidence)


async def tool_definitions(probe: Probe) -> Result:
    """A longer description must make a longer prompt. A preamble about tools alone proves nothing."""
    if (reply := await probe.client.count(payloads.one_tool())).refused:
        return refusal_of("tools", reply)
    short = probe.tokens(reply)
    none = probe.tokens(await probe.client.count(payloads.asking(payloads.ASK_WEATHER)))
    long = probe.tokens(await probe.client.count(payloads.asking(payloads.ASK_WEATHER, payloads.weather(_PADDING))))
    evidence = {"no_tool": none, "one_tool": short, "longer_description": long}
    if long - short >= probe.expected(_PADDING):
        return Result("ok", f"{short - none:+} tokens", evidence=evidence)
    if short <= none:
        detail = f"Tools are dropped: the prompt has {none} tokens without a tool and {short} with one."
        return Result("fault", f"dropped: {short - none:+} tokens", detail, evidence)
    detail = f"Tools arrive in part: {_PADDING} more words of description add {long - short} tokens."
    return Result("fault", "descriptions cut", detail, evidence)


async def overflow(probe: Probe) -> Result:
    window = probe.layer.window
    for words in (window + window // 4 + 256,) if window else _BLIND_WORDS:
        # A server drops or refuses an early turn without computing it. A long last turn would be cut and computed.
        reply = await probe.client.count({"messages": histories.earlier_question(payloads.filler(words))})
        if reply.status != 413:
            break
    return _judge_overflow(probe, reply, words)


def _judge_overflow(probe: Probe, reply: ObservedReply, words: int) -> Result:
    if reply.too_long or reply.code == "context_lost" or reply.status in (400, 422):
        return Result("ok", f"refused ({reply.status})", reply.complaint)
    if reply.status == 413:
        raise CannotTell("body too large", "A limit on bodies came before the window. Give the window with --window.")
    if reply.trimmed:
        return Result("ok", "trimmed, and says so")
    count = probe.tokens(reply)
    if count >= ENOUGH * words:
        raise CannotTell("it fitted", f"It took all {count:,} tokens. Give its real window with --window.")
    detail = f"A history of over {words:,} tokens was cut to {count:,}, with status 200 and no warning."
    return Result("fault", f"cut silently to {count:,}", detail, {"sent_at_least": words, "counted": count})
