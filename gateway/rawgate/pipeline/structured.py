"""Answers under a response schema. Text is held until it is known to be valid."""

import re

from msgspec import structs

from rawgate.core import jsontext
from rawgate.core.errors import InvalidOutput
from rawgate.core.request import Request
from rawgate.parsing.prefill import after_reasoning, before_answer
from rawgate.pipeline.draft import Draft
from rawgate.pipeline.feedback import after_answer
from rawgate.pipeline.forcing import Written, force_json
from rawgate.pipeline.turn import Turn
from rawgate.schemas.checker import Checker
from rawgate.schemas.coerce import coerce

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


async def structured_answer(turn: Turn, checker: Checker, draft: Draft | None) -> bool:
    """Says a valid answer, or one that the token limit cut, which gives True.

    `draft` is the free attempt of a model that could think or call a tool first.
    """
    request = turn.request
    if draft is None or draft.declined:
        request = structs.replace(request, tools=())
    written = _read(draft) if draft else None
    if written is None or (not written.cut and _finding(turn, checker, written)):
        turn.record.mending += ["constrained"] if draft else []
        written = await _force(turn, checker, request, draft.reasoning if draft else "")
    if not written.cut and (finding := _finding(turn, checker, written)):
        turn.record.mending.append("retried")
        note = f"That answer was not accepted, because {finding}. Give it again, corrected."
        written = await _force(turn, checker, after_answer(request, written.text, note), "")
    if not written.cut and (finding := _finding(turn, checker, written)):
        raise InvalidOutput(
            f"{turn.model.name} gave an answer that stayed invalid after mending, because {finding}. "
            "A simpler schema or a larger model may help."
        )
    await turn.outlet.say(written.text)
    return written.cut


def _read(draft: Draft) -> Written:
    text = draft.text.strip()
    text = fenced[1].strip() if (fenced := _FENCE.fullmatch(text)) else text
    try:
        value, own_text = jsontext.leading(text)
    except ValueError as error:
        return Written(draft.text, problem=f"it is not JSON ({error})", cut=draft.cut)
    if own_text != text:
        return Written(draft.text, problem="text follows the JSON", cut=draft.cut)
    return Written(text, value, cut=draft.cut)


async def _force(turn: Turn, checker: Checker, request: Request, reasoning: str) -> Written:
    family = turn.model.family
    if request.raw_prompt is not None:
        return await force_json(turn, request.raw_prompt, checker.reduced)
    prompt = before_answer(family, after_reasoning(family, await turn.render(request), reasoning))
    # Where nothing binds the model, an open code block is the next best thing.
    return await force_json(turn, prompt + "```json\n" * (turn.model.engine.constraints == "none"), checker.reduced)


def _finding(turn: Turn, checker: Checker, written: Written) -> str | None:
    """Coerces in place where that is enough."""
    if written.problem:
        return written.problem
    if (finding := checker.finding(written.value)) is None:
        return None
    if (coerced := coerce(written.value, checker)) is None:
        return f"it does not fit the schema: {finding}"
    turn.record.mending.append("coerced")
    written.value, written.text = coerced, jsontext.dumps(coerced)
    return None
