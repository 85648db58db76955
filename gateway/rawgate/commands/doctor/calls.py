"""Checks of what comes back. A layer is blamed only for what no model could cause."""

import json

from rawgate.commands.doctor import payloads
from rawgate.commands.doctor.client import accepted
from rawgate.commands.doctor.leaks import leaked_call
from rawgate.commands.doctor.probe import Probe, refusal_of
from rawgate.commands.doctor.replies import ObservedReply
from rawgate.commands.doctor.results import CannotTell, Result
from rawgate.core.request import Json

_HIDDEN_TOKENS = 8  # an empty reply may take a few, for its markers
_CUT_OFF = Result("model", "cut off, and says so", "The model reached the token limit before it had finished.")


async def one_tool(probe: Probe) -> Result:
    probe.one_tool = await probe.client.generate(request := payloads.one_tool())
    return _judge_call(probe, request, probe.one_tool)


async def many_tools(probe: Probe) -> Result:
    request = payloads.many_tools(probe.words)
    # Counted apart, because a layer that mends a call may report the tokens of several attempts.
    few, many = [await probe.client.count(each) for each in (payloads.one_tool(), request)]
    if many.refused:
        return refusal_of("many tools under a system prompt", many)
    if not probe.doubt:
        gain = probe.tokens(many) - probe.tokens(few)
        words = probe.words + sum(len(tool["function"]["description"].split()) for tool in request["tools"])
        if gain < probe.expected(words):
            detail = f"A system prompt and tools of over {words} words added only {gain} tokens to the prompt."
            return Result("fault", "prompt cut", detail, {"sent_at_least": words, "counted": gain})
    return _judge_call(probe, request, await probe.client.generate(request))


def _judge_call(probe: Probe, request: Json, reply: ObservedReply) -> Result:
    if reply.refused:
        return refusal_of("tools", reply)
    if reply.blames_model:
        return _rejected(reply)
    if accepted(reply).calls:
        return Result("ok", "in tool_calls")
    if lost := lost_call(probe, request, reply):
        return lost
    if not probe.passed("tool_definitions"):
        raise CannotTell("no call", "No call came back, and nothing shows whether the model saw the tools.")
    return _CUT_OFF if reply.cut and not reply.answer else Result("model", "made no call", "The model made no call.")


def lost_call(probe: Probe, request: Json, reply: ObservedReply) -> Result | None:
    """The fault of a layer that was given a call and did not deliver it."""
    if reply.calls:
        return None
    if leaked_call(reply, request, probe.library):
        text = probe.client.quotable(reply.answer or reply.reasoning)
        return Result("fault", "left in the text", f"The model's call came back as text: {text}")
    if not (reply.text.strip() or reply.reasoning or reply.cut) and reply.output_tokens > _HIDDEN_TOKENS:
        return Result("fault", "swallowed", f"The model wrote {reply.output_tokens} tokens, and the reply is empty.")
    return None


async def required_call(probe: Probe) -> Result:
    return await _forced(probe, payloads.required_call(), '`tool_choice: "required"`')


async def named_call(probe: Probe) -> Result:
    return await _forced(probe, payloads.named_call(), "A named `tool_choice`")


async def _forced(probe: Probe, request: Json, what: str) -> Result:
    reply = await probe.client.generate(request)
    if declined := _declined(reply):
        return declined
    if set(reply.names) == {payloads.CLOCK}:
        return Result("ok", "honoured")
    if reply.calls:
        return Result("fault", "ignored", f"{what} is ignored: another tool was called.")
    if lost := lost_call(probe, request, reply):
        return lost
    if not reply.cut:
        return Result("fault", "ignored", f"{what} is ignored: the reply ended without a call.")
    if not reply.answer or payloads.CLOCK in reply.answer:
        return _CUT_OFF
    raise CannotTell("prose to the limit", f"{what} gave prose up to the token limit. A call may have been to follow.")


async def no_call(probe: Probe) -> Result:
    if not (probe.one_tool and probe.one_tool.calls):
        return Result("skipped", "no call to forbid")
    reply = await probe.client.generate(request := payloads.one_tool() | {"tool_choice": "none"})
    if declined := _declined(reply):
        return declined
    if reply.calls or leaked_call(reply, request, probe.library):
        where = "" if reply.calls else " as text"
        return Result("fault", "ignored", f'`tool_choice: "none"` is ignored: a call came back{where}.')
    return Result("ok", "honoured")


async def schema(probe: Probe) -> Result:
    reply = await probe.client.generate(payloads.under_schema())
    if declined := _declined(reply):
        return declined
    written, wanted = ("".join(text.split()) for text in (reply.answer, json.dumps(payloads.ONLY_ANSWER)))
    if written == wanted:
        return Result("ok", "honoured")
    if reply.cut and wanted.startswith(written):
        return _CUT_OFF
    text = probe.client.quotable(reply.answer) or "nothing"
    return Result("fault", "ignored", f"The schema in `response_format` is not enforced. It answered: {text}")


def _declined(reply: ObservedReply) -> Result | None:
    if reply.refused:
        return Result("refused", f"says so ({reply.status})", reply.complaint)
    if reply.blames_model:
        return _rejected(reply)
    accepted(reply)
    return None


def _rejected(reply: ObservedReply) -> Result:
    return Result("model", "bad output, reported", reply.complaint)
