"""Reads a caller's thinking controls and maps them onto a family."""

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Request
from rawgate.families.spec import Family

_SWITCH_VALUES = {"true": True, "1": True, "false": False, "0": False}


def is_thinking(family: Family, request: Request) -> bool:
    """Whether the model will reason. The controls are only hints where a family has no switch."""
    if family.thinks in ("never", "always"):
        return family.thinks == "always"
    wish = wants_thinking(family, request)
    return family.thinks == "by_default" if wish is None else wish


def wants_thinking(family: Family, request: Request) -> bool | None:
    """What the caller asked for, if anything. A switch counts for more than an effort."""
    for key in (family.thinking_switch, "enable_thinking"):
        if (value := request.template_kwargs.get(key)) is not None:
            if (wish := _SWITCH_VALUES.get(str(value).lower())) is None:
                raise InvalidRequest(f"`chat_template_kwargs.{key}` must be true or false.", "chat_template_kwargs")
            return wish
    if request.thinking is not None:
        return request.thinking
    effort = _asked_effort(request)
    return effort != "none" if effort else None


def template_effort(family: Family, request: Request) -> str | None:
    """The template's word for the effort. Templates raise on words that they do not know, so those give None."""
    effort = "none" if wants_thinking(family, request) is False else _asked_effort(request)
    return family.efforts.get(effort, effort if effort in family.efforts.values() else None)


def _asked_effort(request: Request) -> str:
    return str(request.template_kwargs.get("reasoning_effort") or request.reasoning_effort or "").strip().lower()
