"""Finds the template that shows a request's `chat_template_kwargs`, such as `documents`."""

from collections.abc import Callable

from msgspec import structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json, Message, Request, Tool
from rawgate.core.texts import strings_in
from rawgate.families.spec import Family
from rawgate.guards.loss import absent_from
from rawgate.prompt.escaping import Escaper
from rawgate.prompt.isolation import Overrun, Slow
from rawgate.prompt.template import Template
from rawgate.prompt.thinking import KEEPING
from rawgate.protocols.fields import FIELDS, asks

Compiled = tuple[Template, Escaper]

_MOST_INPUTS = 32  # each costs several renderings
_USER = Message("user", ("zquser",))
_CHAT = (_USER, Message("assistant", ("zqanswer",), "zqthought"), _USER)
# The choice rests on these and not on the caller's history, so it holds for a whole conversation.
_PLAIN = Request(model="", messages=_CHAT)
_WITH_TOOLS = Request(model="", messages=(Message("system", ("zqsystem",)), *_CHAT), tools=(Tool("zqtool"),))


def inputs_of(request: Request, family: Family) -> Json:
    """The caller's variables, without the switches for thinking, which every family maps."""
    switches = ("reasoning_effort", "enable_thinking", family.thinking_switch, *KEEPING)
    if request.raw_prompt is not None:
        return {}
    return {
        key: value for key, value in request.template_kwargs.items() if key not in switches and value not in (None, [])
    }


def template_for(request: Request, usual: Compiled, models_own: Callable[[], Compiled | None]) -> Compiled:
    """The usual template, unless the model's own reads an input that it does not. Refuses what neither shows."""
    inputs = inputs_of(request, usual[0].family)
    if len(inputs) > _MOST_INPUTS:
        raise InvalidRequest(f"`chat_template_kwargs` may hold at most {_MOST_INPUTS} keys.", "chat_template_kwargs")
    chosen = usual
    unread = _unread(usual[0], request, inputs)
    for key in FIELDS["template"]["tools"].names:
        if key in unread and inputs[key]:  # another template would show them, but their calls could not be checked
            param = f"chat_template_kwargs.{key}"
            raise InvalidRequest(f"`{param}` is not read. Send the tools in the request's own `tools`.", param)
    own = models_own() if unread else None
    if own:
        unread_by_own = _unread(own[0], request, inputs)
        if set(unread) - set(unread_by_own):
            chosen, unread = own, unread_by_own
    for key in unread:
        if asks("template", key, inputs[key]):
            raise _refusal(request.model, key, chosen[0], has_own=own is not None)
    return chosen


def _unread(template: Template, request: Request, inputs: Json) -> list[str]:
    unread = [key for key in inputs if not _reads(template, inputs, key)]
    if "documents" in inputs and "documents" not in unread and not _shows_documents(template, request, inputs):
        unread.append("documents")
    return unread


def _shows_documents(template: Template, request: Request, inputs: Json) -> bool:
    """A template may show documents only beside tools, or look for their text under another key."""
    documents = inputs["documents"]
    prompt = _rendered(template, _WITH_TOOLS if request.tools else _PLAIN, inputs)
    if prompt is None or not isinstance(documents, list):
        return False
    texts = [max(strings_in(document), key=len, default="") for document in documents]
    wanted = Request(model="", messages=tuple(Message("user", (text,)) for text in texts))
    return absent_from(prompt, wanted) is None


def _reads(template: Template, inputs: Json, key: str) -> bool:
    """Whether the key changes a prompt. Its value may be the template's default, so another one is tried too."""
    others = {name: value for name, value in inputs.items() if name != key}
    value = inputs[key]
    values = [value]
    if isinstance(value, str):
        values.append("zqvalue")
    elif isinstance(value, bool):
        values.append(not value)
    for probe in (_PLAIN, _WITH_TOOLS):
        without = _rendered(template, probe, others)
        if any(_rendered(template, probe, others | {key: each}) != without for each in values):
            return True
    return False


def _rendered(template: Template, probe: Request, inputs: Json) -> str | None:
    try:
        return template.render(structs.replace(probe, template_kwargs=inputs))
    except (Overrun, Slow):
        raise
    except InvalidRequest:
        return None


def _refusal(model: str, key: str, template: Template, *, has_own: bool) -> InvalidRequest:
    remedy = (
        "Put them in a message, or send a list of objects with a `text`." if key == "documents" else "Leave it out."
    )
    if template.own and not has_own:
        remedy += " If the publisher's template reads it, name that file as `template:` in the model's entry."
    return InvalidRequest(
        f"`{model}` cannot be given `{key}`: the chat template {template.origin} does not show it. {remedy}",
        key if key == "documents" else f"chat_template_kwargs.{key}",
    )
