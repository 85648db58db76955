"""Prefix stability: a longer history's prompt extends the shorter one's, so that the backend's cache is used."""

import re
from collections.abc import Iterator

from rawgate.checking.findings import Finding, failure, note
from rawgate.checking.reading import Reading, diff, quoted
from rawgate.checking.turns import LIMA, OSLO, QUESTION, TOOLS, as_history
from rawgate.core.request import Message, Request
from rawgate.families.spec import Family
from rawgate.parsing.markup.forms import compile_forms, literal
from rawgate.prompt.template import Template

_SYSTEM = Message("system", ("Keep your answers short.",))
_THOUGHT = "zqthought"


def check_stability(template: Template) -> Iterator[Finding]:
    """Three kinds of change are notes, because publishers train them into their formats. Any other is a failure."""
    family = template.family
    for thinking in (False, True) if family.reasoning else (False,):
        thought = _THOUGHT if thinking else ""
        steps = [Reading(reasoning=thought, calls=(call,)) for call in (OSLO, LIMA) if family.call_patterns]
        steps.append(Reading(reasoning=thought, text="It is sunny."))
        messages: tuple[Message, ...] = (_SYSTEM, QUESTION)
        for index, step in enumerate(steps):
            longer = (*messages, *as_history(step, index))
            before, after = (
                template.render(Request(model="", messages=each, tools=TOOLS, thinking=thinking))
                for each in (messages, longer)
            )
            if not after.startswith(before):
                yield _explain(family, before, after, messages[-1].text, new_question=not step.calls)
            messages = longer


def _explain(family: Family, before: str, after: str, last_text: str, new_question: bool) -> Finding:
    history = before[: before.rindex(last_text) + len(last_text)] if last_text in before else before
    if after.startswith(history):
        return note("the generation prompt differs from how a past turn opens, which costs a few cached tokens")
    if new_question:
        history, rest = _without_reasoning(family, history), _without_reasoning(family, after)
        if rest.startswith(history):
            return note("a new user message removes earlier reasoning, so the last tool loop is evaluated again")
        moved = any(after.find(text) > after.find(QUESTION.text) for text in (_SYSTEM.text, TOOLS[0].description))
        if moved and history.partition("".join(QUESTION.text.split()))[2] in rest:
            return note(
                "the tools or the system text move to the latest user message, so the history is evaluated again"
            )
    lines = ([quoted(line) for line in prompt.splitlines(keepends=True)] for prompt in (before, after))
    changes = diff(next(lines), next(lines), ("shorter history", "longer history"))
    cause = "a new user message" if new_question else "a tool step"
    why = "the template writes a turn differently once others follow it, so the backend cannot reuse its cache"
    return failure(f"{cause} changes the earlier prompt", why, changes)


def _without_reasoning(family: Family, prompt: str) -> str:
    """Also without whitespace, which frames reasoning differently from format to format."""
    wrapper = compile_forms(family).reasoning
    markers = sorted(map(literal, wrapper.opens + wrapper.closes), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, [*markers, _THOUGHT])), "", "".join(prompt.split()))
