"""An attempt to its prompt. No other place makes one."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from rawgate.attempts.base import Attempt, Prefill, Prepared
from rawgate.core.errors import DeadlineExceeded
from rawgate.core.offload import offload
from rawgate.core.request import Message, Request
from rawgate.families.spec import Family
from rawgate.guards.loss import Absence, absent_from, with_sentinels
from rawgate.guards.places import place_of_shown
from rawgate.models.model import Model
from rawgate.parsing.writing import close_reasoning
from rawgate.pipeline.prefill import after_reasoning, before_answer, before_arguments, before_name
from rawgate.prompt.escaping import Escaper, Escapes
from rawgate.prompt.isolation import waiting
from rawgate.prompt.late_tools import with_definitions
from rawgate.prompt.media import with_placeholders
from rawgate.prompt.prompt import Prompt
from rawgate.prompt.template import Template

T = TypeVar("T")

_CLOCK_SLACK = 0.01  # seconds by which a timer of the loop may be early
_CONTINUING = ("first", "repetition", "empty", "in_words")  # other attempts add a turn, or write only a call


async def render_for(model: Model, prepared: Prepared, attempt: Attempt) -> Prompt:
    work = partial(render, prepared, attempt, model.template, model.escaper)
    return await with_template(model, prepared, attempt.request.size, work)


async def with_template(model: Model, prepared: Prepared, size: int, work: Callable[[], T]) -> T:
    """Runs work that renders. If the deadline passes meanwhile, the error names the template."""
    if model.template.built_in:
        return await offload(size, work)
    try:
        return await waiting(work)
    except asyncio.CancelledError:
        seconds = prepared.entry.timeout_seconds
        if time.monotonic() + _CLOCK_SLACK < prepared.record.started + seconds:
            raise
        prepared.record.trips["deadline"] = f"{seconds:g} seconds"
        raise DeadlineExceeded(
            f"No reply within {seconds:g} seconds: the chat template {model.template.origin} had not rendered the "
            "request. Correct the template, or raise `timeout_seconds` to wait longer."
        ) from None


def render(prepared: Prepared, attempt: Attempt, template: Template, escaper: Escaper) -> Prompt:
    escapes = Escapes()
    if attempt.request.raw_prompt is not None:
        return _raw(Prompt(attempt.request.raw_prompt, (), escapes, escaper), attempt.request, prepared.family)
    request, images = with_placeholders(escaper.escape(with_definitions(attempt.request), escapes))
    prompt = Prompt(template.render(request), images, escapes, escaper)
    if escapes.tokens:
        prepared.record.notices["escaped"] = f"{len(escapes.tokens)} kinds of control token were kept as text"
    absent = _left_out(template, request, prompt)
    if absent:
        place = place_of_shown(prepared.sent, attempt.request.messages, absent.message)
        where = f" In the request, that is {place}." if place else ""
        prepared.lose(
            "template",
            f"The chat template {template.origin} left {absent.label} out of the prompt.{where}",
            "Use a template that shows it; without `template:` the family's own is used.",
            place,
        )
    if attempt.request.unfinished and attempt.purpose in _CONTINUING:
        said = attempt.prefill.words if attempt.prefill else ""
        return _continued(prompt, attempt.request.unfinished, prepared.family).then(said)
    if attempt.prefill:
        return _prefilled(prompt, attempt.prefill, prepared)
    return prompt


def _raw(prompt: Prompt, request: Request, family: Family) -> Prompt:
    if request.suffix is None or family.suffix is None:
        return prompt
    prompt.escapes.avoid(request.suffix)
    return prompt.framed(family.suffix.around(prompt.escape(prompt.text), prompt.escape(request.suffix)))


def _continued(prompt: Prompt, unfinished: Message, family: Family) -> Prompt:
    """Ends the prompt with the caller's unfinished reply.

    It is escaped like any assistant message, so a caller may begin with the model's own markers.
    """
    [start] = prompt.escaper.escape(Request(model="", messages=(unfinished,)), prompt.escapes).messages
    return prompt.framed(before_answer(family, after_reasoning(family, prompt.text, start.reasoning)) + start.text)


def _left_out(template: Template, request: Request, prompt: Prompt) -> Absence | None:
    absent = absent_from(prompt.text, request, close_reasoning(template.family).strip())
    if absent:
        return absent
    for number in range(len(prompt.images)):
        if f"[img-{number}]" not in prompt.text:
            return Absence(f"image {number}")
    if template.built_in:
        return None
    marked = with_sentinels(request)
    return absent_from(template.render(marked), marked)


def _prefilled(prompt: Prompt, prefill: Prefill, prepared: Prepared) -> Prompt:
    family = prepared.family
    text = after_reasoning(family, prompt.text, prompt.escape(prefill.reasoning))
    match prefill.before:
        case "answer":
            return prompt.framed(before_answer(family, text)).then(prefill.words)
        case "json":
            text = before_answer(family, text)
            if prepared.constraints == "none":  # an open code block is the next best thing
                text += "```json\n"
        case "name":
            text = before_name(family, text)
        case "arguments":
            text = before_arguments(family, text, prompt.escape(prefill.words))
    return prompt.framed(text)
