"""Finds the offered tool that a misspelled name, or the text of a broken call, stands for."""

import re

from rawgate.parsing.events import Recoveries
from rawgate.parsing.markup.matching import Matcher

_CALL_PREFIX = re.compile(r"\A(?:functions|default_api)[.:]")  # how models were taught to name any tool
_NAMESPACE_END = re.compile(r"[.:/]+|__+")
_NUMBERED = re.compile(r":\d+$")
_SEPARATORS = re.compile(r"[\s_.:/()-]+")
_LONGEST_NAME = 256


def offered_name(match: Matcher, name: str, recoveries: Recoveries) -> str:
    """The one offered tool that the name can stand for, or else the name as it is."""
    if name in match.tools or name == match.forms.syntax.no_call or len(name) > _LONGEST_NAME:
        return name
    written = _CALL_PREFIX.sub("", _NUMBERED.sub("", name))
    fits = _fitting(list(match.tools), written)
    if len(fits) != 1:
        return name
    recoveries.append("name_spelling" if _letters(written) == _letters(fits[0]) else "name_namespace")
    return fits[0]


def is_offered(match: Matcher, name: str) -> bool:
    return offered_name(match, name, []) in match.tools


def _fitting(offered: list[str], name: str) -> list[str]:
    """The nearest kind of match decides. Two names that each have their own namespace are different tools."""
    for spelling in (name, *_without_namespaces(name)):
        if spelling in offered:
            return [spelling]
        fits = [each for each in offered if _letters(each) == _letters(spelling)]
        if fits and _letters(spelling):
            return fits
    return [each for each in offered if _letters(name) in map(_letters, _without_namespaces(each))]


def _without_namespaces(name: str) -> list[str]:
    ends = [name[found.end() :] for found in _NAMESPACE_END.finditer(name, 1)]
    return [end for end in ends if _letters(end)]


def _letters(name: str) -> str:
    return _SEPARATORS.sub("", name).casefold()


def names_a_tool(match: Matcher, raw: str) -> bool:
    present = (name for name in match.tools if name in raw)
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", raw[:300]) for name in present)


def attempted_name(match: Matcher, raw: str) -> str | None:
    """The offered tool whose arguments were being written."""
    key = re.escape(match.forms.syntax.keys.name)
    in_json = rf"""["'](?:name|{key})["']\s*:\s*["']([^"']+)["']\s*,\s*["'](?:arg|param)"""
    in_python = r"\[\s*([^\s(\[]+)\("
    found = re.search(f"{in_json}|{in_python}", raw[:500])
    if not found:
        return None
    name = found[1] or found[2]
    if found[1]:  # too much prose has the other shape for a near name to count
        name = offered_name(match, name, [])
    if name not in match.tools:
        return None
    return name
