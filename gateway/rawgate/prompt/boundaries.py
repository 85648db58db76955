"""Finds how a template opens a turn: to stop a model that writes one, and for a backend that keeps checkpoints."""

import re
from collections.abc import Collection

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Message, Request, Tool, ToolCall
from rawgate.prompt.escaping import SHAPE
from rawgate.prompt.isolation import Overrun
from rawgate.prompt.template import Template

_USER = Message("user", ("zquser",))
_CHAT = (_USER, Message("assistant", ("zqanswer",)), Message("user", ("zqagain",)))
_CALL = Message("assistant", calls=(ToolCall("probe0000", "zqtool", {}),))
_RESULT = Message("tool", ("zqresult",), call_id="probe0000", name="zqtool")


def turn_openers(template: Template, own_markers: Collection[str]) -> tuple[str, ...]:
    """The tokens that open a user's turn or a result, other than those which the model writes in its own turn."""
    after_answer = _rendered(template, _CHAT).partition("zqanswer")[2].partition("zqagain")[0]
    loop = _rendered(template, (_USER, _CALL, _RESULT), (Tool("zqtool"),)).partition("zquser")[2]
    after_call = loop.partition("zqresult")[0].partition("zqtool")[2]
    user = _token_after_stop(template, after_answer)
    result = _token_after_stop(template, after_call)
    if re.fullmatch(r"<\w+>", result):  # a tag inside the turn, which an answer may well speak of
        result = ""
    return tuple(token for token in dict.fromkeys((user, result)) if token and token not in own_markers)


def _token_after_stop(template: Template, text: str) -> str:
    family = template.family
    stops = "|".join(map(re.escape, family.stop))
    tokens = "|".join([*map(re.escape, family.delimiters), SHAPE])
    found = re.search(rf"(?:{stops})\s*({tokens})", text) if stops else None
    return found[1] if found and found[1] not in family.stop else ""


def user_opening(template: Template) -> str:
    """What stands before both a first and a later message. It begins with a token, if it has one."""
    prompt = _rendered(template, _CHAT)
    before_first, _, rest = prompt.partition("zquser")
    before_later, found, _ = rest.partition("zqagain")
    if not found:
        return ""
    shared = before_later
    while not before_first.endswith(shared):
        shared = shared[1:]
    marker = re.search(SHAPE, shared)
    if marker:
        shared = shared[marker.start() :]
    return shared.strip()


def _rendered(template: Template, messages: tuple[Message, ...], tools: tuple[Tool, ...] = ()) -> str:
    try:
        return template.render(Request(model="", messages=messages, tools=tools))
    except Overrun:
        raise
    except InvalidRequest:
        return ""
