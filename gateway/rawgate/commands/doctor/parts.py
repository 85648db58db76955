"""Checks that each part of a conversation reaches the model: more words in the part must make a longer prompt."""

from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress

from rawgate.backends.http import Http
from rawgate.backends.ollama import Ollama
from rawgate.commands.doctor import histories, payloads
from rawgate.commands.doctor.probe import Probe, refusal_of
from rawgate.commands.doctor.results import CannotTell, Result
from rawgate.core.errors import GatewayError
from rawgate.core.request import Json

History = Callable[[str], list[Json]]  # messages with a text in the part that is measured

_IMAGE_TOKENS = 16  # fewer than an encoder gives this image, and more than a placeholder takes
_BUSY = (408, 429, 502, 503, 504)


async def system_text(probe: Probe) -> Result:
    return await _all_arrive(probe, {"system text": histories.system}, {})


async def earlier_turns(probe: Probe) -> Result:
    parts = {"an earlier user message": histories.earlier_question, "an earlier answer": histories.earlier_answer}
    return await _all_arrive(probe, parts, {})


async def past_calls(probe: Probe) -> Result:
    parts = {"a call of this turn": histories.call, "a call of an earlier turn": histories.earlier_call}
    return await _all_arrive(probe, parts, _tools())


async def earlier_results(probe: Probe) -> Result:
    if probe.layer.checks["tool_result"].verdict == "fault":
        return Result("skipped", "needs results")
    parts = {
        "the result of an earlier step": histories.first_result,
        "a result of an earlier turn": histories.earlier_result,
    }
    return await _all_arrive(probe, parts, _tools())


async def reasoning(probe: Probe) -> Result:
    """Only that of the current turn. A template may leave out even that, so a loss needs a layer to compare with."""
    result = await _all_arrive(probe, {"the reasoning before a call": histories.reasoning}, _tools())
    if result.verdict != "fault":
        return result
    if not result.evidence:  # it said that it takes no such field
        return Result("refused", result.summary, result.detail)
    if "ok" in probe.inner_verdicts("reasoning"):
        return result
    reasons = bool(probe.one_tool and probe.one_tool.reasoning)
    if reasons and probe.layer.kind == "endpoint" and not probe.inner:
        raise CannotTell(
            "left out",
            "The model reasons, but the reasoning before its call is not shown to it again. "
            "To tell whether its template means that, give the model server's URL first.",
        )
    return Result("fact", "not in the prompt", evidence=result.evidence)


async def image(probe: Probe) -> Result:
    """A model may lack vision. Its server then refuses the image, or at least says that it cannot see."""
    reply = await probe.client.count({"messages": histories.image()})
    if reply.error and reply.status not in _BUSY:
        return Result("refused", f"says so ({reply.status})", reply.complaint)
    gain = probe.tokens(reply) - probe.tokens(await probe.client.count(payloads.asking(histories.ASK_COLOUR)))
    if gain >= _IMAGE_TOKENS:
        return Result("ok", f"{gain:+} tokens", evidence={"image": gain})
    if not {"ok", "refused"} & probe.inner_verdicts("image") and await _lacks_vision(probe):
        return Result("fact", "no vision", "The model has no vision, and an image is left out with status 200.")
    detail = f"Images are dropped: one adds {gain} tokens to the prompt, with status 200."
    return Result("fault", f"dropped: {gain:+} tokens", detail, {"image": gain})


async def _lacks_vision(probe: Probe) -> bool:
    if "fact" in probe.inner_verdicts("image"):
        return True
    if probe.layer.kind == "ollama":
        with suppress(GatewayError):
            async with aclosing(Http("ollama", probe.layer.url, probe.client.target.key)) as http:
                return not (await Ollama(http).describe(probe.layer.model)).vision
    return False


def _tools() -> Json:
    """Some layers pass calls and results on only beside the tools, and an agent sends both."""
    return {"tools": [payloads.weather()]}


async def _all_arrive(probe: Probe, parts: Mapping[str, History], fields: Json) -> Result:
    """The result for the first part that is lost, or else for the last."""
    for name, history in parts.items():
        result = await _arrives(probe, name, history, fields)
        if result.verdict != "ok":
            break
    return result


async def _arrives(probe: Probe, name: str, history: History, fields: Json) -> Result:
    words = probe.words // 2  # the rest of a small window is for the history around them
    sizes = []
    for text in ("Notes:", f"Notes: {payloads.filler(words)}"):
        reply = await probe.client.count({"messages": history(text)} | fields)
        if reply.refused:
            return refusal_of(f"a history with {name}", reply)
        sizes.append(probe.tokens(reply))
    gain = sizes[1] - sizes[0]
    sent = round(probe.gain * words / probe.words)
    summary, evidence = f"{gain} / {sent} tokens", {"counted": gain, "as_user": sent}
    if gain >= probe.expected(words):
        return Result("ok", summary, evidence=evidence)
    detail = f"It loses {name}: a text that adds {sent} tokens to the last user message adds {gain} there."
    return Result("fault", summary, detail, evidence)
