"""Reads a caller's thinking controls and maps them onto a family."""

from msgspec import structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Request
from rawgate.families.spec import Family

_SWITCH_VALUES = {"true": True, "1": True, "false": False, "0": False}
_NEXT_LOWER = {"max": "xhigh", "xhigh": "high"}
# What published templates call it, and the value that keeps earlier reasoning.
KEEPING = {
    "preserve_thinking": True,
    "clear_thinking": False,
    "truncate_history_thinking": False,
    "keep_past_thinking": True,
    "drop_thinking": False,
}


def with_defaults(family: Family, request: Request, thinking: bool | None, keep_reasoning: bool) -> Request:
    """An entry's settings, where the request does not say."""
    if keep_reasoning and request.keep_reasoning is None:
        request = structs.replace(request, keep_reasoning=True)
    if request.thinking_is_opt_in and request.thinking is None:
        # An effort does not opt in, but it is the only control of a model that always thinks.
        if family.thinks == "always" and _asked_effort(request):
            return request
        return structs.replace(request, thinking=bool(thinking))
    if thinking is not None and wants_thinking(family, request) is None:
        return structs.replace(request, thinking=thinking)
    return request


def is_thinking(family: Family, request: Request) -> bool:
    """Whether the model will reason. The controls are only hints where a family has no switch."""
    if family.thinks in ("never", "always"):
        return family.thinks == "always"
    wish = wants_thinking(family, request)
    return family.thinks == "by_default" if wish is None else wish


def without_thinking(family: Family, request: Request) -> Request:
    switches = {"enable_thinking": False, family.thinking_switch: False}
    return structs.replace(request, template_kwargs=request.template_kwargs | switches)


def is_told_not_to_think(family: Family, request: Request) -> bool:
    """Whether the last of the family's soft switches in a system or user message turns thinking off."""
    if not family.soft_switches:
        return False
    for message in reversed(request.messages):
        if message.role not in ("system", "user"):
            continue
        text = message.text
        last = max(family.soft_switches, key=text.rfind)
        if last in text:
            return not family.soft_switches[last]
    return False


def wants_thinking(family: Family, request: Request) -> bool | None:
    """What the caller asked for, if anything. A switch counts for more than an effort."""
    mode = _asked_mode(family, request)
    if mode:
        return family.thinking_modes[mode]
    for key in (family.thinking_switch, "enable_thinking"):
        wish = _switch(request, key)
        if wish is not None:
            return wish
    if request.thinking is not None:
        return request.thinking
    effort = _asked_effort(request)
    return effort != "none" if effort else None


def switch_value(family: Family, request: Request, wish: bool) -> str | bool:
    """What the template's switch is set to: the caller's own mode, else the first that fits, else the wish itself."""
    fitting = (mode for mode, thinks in family.thinking_modes.items() if thinks == wish)
    return _asked_mode(family, request) or next(fitting, wish)


def keeps_reasoning(request: Request) -> bool | None:
    """Whether the reasoning of earlier turns is replayed. None leaves it to the template."""
    for key, keeping in KEEPING.items():
        wish = _switch(request, key)
        if wish is not None:
            return wish == keeping
    return request.keep_reasoning


def template_effort(family: Family, request: Request) -> str | None:
    """The template's word for the effort. Templates raise on words that they do not know, so those give None."""
    effort = "none" if wants_thinking(family, request) is False else _asked_effort(request)
    known = {word: word for word in family.efforts.values()} | family.efforts
    while effort not in known and effort in _NEXT_LOWER:
        effort = _NEXT_LOWER[effort]
    return known.get(effort)


def _switch(request: Request, key: str) -> bool | None:
    value = request.template_kwargs.get(key)
    if value is None:
        return None
    wish = _SWITCH_VALUES.get(str(value).lower())
    if wish is None:
        raise InvalidRequest(f"`chat_template_kwargs.{key}` must be true or false.", "chat_template_kwargs")
    return wish


def _asked_mode(family: Family, request: Request) -> str | None:
    mode = str(request.template_kwargs.get(family.thinking_switch))
    return mode if mode in family.thinking_modes else None


def _asked_effort(request: Request) -> str:
    return str(request.template_kwargs.get("reasoning_effort") or request.reasoning_effort or "").strip().lower()
