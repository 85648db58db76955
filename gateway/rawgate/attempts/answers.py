"""Objections to a reply as a whole: it is empty, holds markup, lacks a call, breaks its format, or calls in vain."""

import re
from dataclasses import replace
from functools import partial
from typing import NoReturn

from msgspec import structs

from rawgate.attempts.base import (
    Attempt,
    Deciding,
    Draft,
    Flow,
    Held,
    Objection,
    Prefill,
    Prepared,
    Purpose,
    Revising,
    Trip,
    ask,
)
from rawgate.attempts.feedback import about_answer, after_answer, answer_to, with_results_as_words
from rawgate.attempts.forcing import force_call, force_json
from rawgate.attempts.slots import checked, restored
from rawgate.core import model_json
from rawgate.core.errors import CallMissing, InvalidOutput, InvalidToolCall
from rawgate.core.request import Request
from rawgate.guards.leftovers import FENCED_CALL, Leftover
from rawgate.guards.phrases import only_declines
from rawgate.guards.sampling import stronger
from rawgate.parsing.events import BrokenCall
from rawgate.schemas.coerce import coerce
from rawgate.schemas.spelling import with_integers

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_MOST_FORCED = 3  # each but the first follows another guard's note
_MARKUP_NOTE = "Your reply was not accepted, because it holds markup or a call that could not be read. "
_CALL_OR_WORDS = "To use a tool, make the call again in the exact format, and stop after it. Otherwise answer in words."
_FENCE_NOTE = "Your call was not run, because it stands in a code block. "
_ONLY_WORDS = "No tool can be used now. Answer in words, and put any markup that you mean to show in backticks."
_FAILED_NOTE = "Your call to `{name}` failed, so that work is not done. Call it again, or say that it failed."
_NOT_CALLED_NOTE = (
    "You have not called `{name}`, so that work is not done. Call it now, or ask the user for what you lack."
)
_WORDS_NOTE = "Tell me the answer in plain words, or what you still need."


def empty(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to a draft with no text and no call.

    Its reasoning is kept and closed, so only the answer is left to write.
    """
    if not draft.is_empty or draft.preface:
        return None
    is_bound = prepared.contract.forced or prepared.contract.answer  # a constraint follows in any case
    is_continued = prepared.request.unfinished and prepared.request.unfinished.text
    if (is_bound or is_continued) and not draft.held:
        return None
    limit = 0 if is_bound or draft.ended == "no_room" else 1
    if limit and prepared.reasoning_end_erased and draft.reasoning:
        limit = prepared.entry.max_generations  # there it is how every answer is reached
    if _has_answered_in_reasoning(prepared, draft):
        limit = 0
    trip: Trip | None = None if prepared.reasoning_end_erased or not limit else ("empty_reply", "retried")
    remedy = partial(_after_reasoning, prepared, draft)
    return Objection("empty", remedy, partial(_still_empty, prepared, draft), limit, trip)


def _has_answered_in_reasoning(prepared: Prepared, draft: Draft) -> bool:
    """Whether the family ends its turns in a thought, as it did here.

    Asked to go on, such a model echoes the result or makes its calls again.
    """
    if not prepared.family.answers_in_reasoning or not draft.ends_in_reasoning or draft.held:
        return False
    return bool(draft.reasoning.strip()) and prepared.request.messages[-1].role == "tool"


def _after_reasoning(prepared: Prepared, draft: Draft) -> Revising:
    prefill = Prefill(draft.reasoning, "answer")
    if not prepared.reasoning_end_erased:
        prepared = with_stronger_sampling(prepared)
        prefill = Prefill(draft.reasoning)
    second = yield from ask(Attempt("empty", prepared.request, prefill=prefill))
    if second.is_empty or _thinks_again(prepared, draft, second) or _only_markup(prepared, draft, second):
        return prepared, _still_empty(prepared, draft)
    return prepared, replace(second, held=draft.held)


def _only_markup(prepared: Prepared, first: Draft, second: Draft) -> bool:
    """Whether the second draft is only markup.

    A model that has answered within its thought goes on, if it must, with the turn of a tool or a user.
    """
    if not first.ends_in_reasoning or second.calls or second.slots:
        return False
    found = prepared.markup.leftover(second.text.lstrip(), prepared.sent)
    return found is not None and found.start == 0 and found.tool is None


def _thinks_again(prepared: Prepared, first: Draft, second: Draft) -> bool:
    """Whether the reasoning was only written once more, and would pass for an answer."""
    if second.raw != first.raw:
        return False
    if prepared.reasoning_end_erased:
        return not prepared.family.answer  # after an answer's own marker, it cannot be reasoning
    return first.raw.strip() != first.reasoning.strip()


def _still_empty(prepared: Prepared, draft: Draft) -> Draft:
    """Settles a draft that stayed empty.

    A thought that the model ended its turn in, and has nothing to add to, was its answer.
    """
    if draft.ends_in_reasoning and draft.reasoning.strip():
        prepared.record.notices["reasoning_in_answer"] = "the model ended its turn in a thought"
        return replace(draft, text=draft.reasoning.strip())
    if draft.held:
        return restored(draft.held)
    if prepared.reasoning_end_erased and draft.reasoning:
        raise InvalidOutput(
            f"The backend erases the marker that ends the reasoning of {prepared.name}, and the model gave no answer "
            "apart from that reasoning. Serve it with llama-server or vLLM, or give its Modelfile a `PARSER`."
        )
    prepared.record.trips["empty_reply"] = "retried, and still empty"
    return draft


def with_stronger_sampling(prepared: Prepared) -> Prepared:
    request = prepared.request
    return replace(prepared, request=structs.replace(request, sampling=stronger(request.sampling)))


def leftovers(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to text that holds the family's markup, a turn written for others, or a call that was not read."""
    is_valid_answer = prepared.contract.answer and not draft.slots and not draft.finding
    if draft.is_constrained or is_valid_answer or draft.ended == "abandoned":
        return None
    found = prepared.markup.leftover(draft.text, prepared.sent)
    if found is None:
        return None
    note = _FENCE_NOTE if found.kind == FENCED_CALL else _MARKUP_NOTE
    note += _CALL_OR_WORDS if prepared.contract.callable else _ONLY_WORDS
    remedy = partial(about_answer, prepared, draft, "leftovers", note)
    if _has_no_tool(prepared, draft, found):
        remedy = partial(_only_words, prepared, draft)
    give_up = partial(_without_leftover, prepared, draft, found)
    limit = 0 if draft.slots or draft.cut else 1
    return Objection("leftovers", remedy, give_up, limit, ("leftovers", found.kind))


def _has_no_tool(prepared: Prepared, draft: Draft, found: Leftover) -> bool:
    """Whether the draft answers a note on a call to a tool that does not exist, and tries no other."""
    messages = prepared.request.messages
    if not draft.given_up or draft.slots or prepared.contract.forced or messages[-1].role != "tool":
        return False
    is_echo = messages[-1].text in draft.text  # the note names the real tools
    return messages[-1].name not in prepared.contract.callable and (is_echo or found.tool is None)


def _only_words(prepared: Prepared, draft: Draft) -> Revising:
    """Asks again with no tools, and with the note as a user's message. A small model echoes it as a result."""
    request = with_results_as_words(without_tools(prepared).request, _WORDS_NOTE)
    return answer_to(prepared, request, Held(replace(draft, text=""), "leftovers"))


def _without_leftover(prepared: Prepared, draft: Draft, found: Leftover) -> Draft:
    if found.is_shown and found.tool:
        prepared.record.calls.append("as_text")
        prepared.record.notices["call_as_text"] = "the answer shows a call, and the model has stood by it as text"
    if found.is_shown:
        return draft
    text = draft.text[: found.start].rstrip()
    rest = draft.text[found.start :]
    if prepared.contract.forced and not draft.slots and not draft.has_cut_call:
        return replace(draft, text=text, ended="abandoned")  # the limit cut no call, so one is still to be forced
    if draft.cut or prepared.contract.forced:
        return replace(draft, text=text)
    if not draft.slots:
        raise InvalidOutput(
            f"{prepared.name} wrote {found.kind} in place of an answer, and did not correct it when told. "
            "Check the model's `family`; a higher temperature or a larger model may help."
        )
    # Beside sound calls it is one more attempt to call, or else what the model made up to follow them.
    if found.tool is None:
        return replace(draft, text=text)
    attempt = BrokenCall(rest, "it is not in the format of a call", found.tool)
    return replace(draft, text=text, slots=(*draft.slots, checked(prepared, attempt)))


def missing_call(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to a draft with no call, where `tool_choice` or `must_call` requires one."""
    contract = prepared.contract
    may_have_lost_a_call = draft.cut and (draft.has_cut_call or not draft.text)
    if draft.slots or may_have_lost_a_call or not (contract.forced or prepared.pending_calls):
        return None
    if contract.forced:
        remedy = partial(_forced, prepared, draft, contract.callable)
        return Objection("force", remedy, partial(_never_called, prepared), _MOST_FORCED, step="forced")
    name = prepared.pending_calls[0]
    trip: Trip = ("must_call", " ".join(prepared.pending_calls))
    has_failed = any(message.role == "tool" and message.name == name for message in prepared.history)
    give_up = partial(_excused, prepared, draft, has_failed)
    if not has_failed and prepared.entry.on_missing_call == "force":
        return Objection("force", partial(_forced, prepared, draft, (name,)), give_up, trip=trip, step="forced")
    note = (_FAILED_NOTE if has_failed else _NOT_CALLED_NOTE).format(name=name)
    return Objection("must_call", partial(about_answer, prepared, draft, "must_call", note), give_up, trip=trip)


def _forced(prepared: Prepared, draft: Draft, names: tuple[str, ...]) -> Revising:
    call = yield from force_call(prepared, "force", prepared.request, names, draft.reasoning)
    forced = Draft(reasoning=draft.reasoning, said=draft.said, seen=draft.seen)
    if isinstance(call, BrokenCall) and call.cut:
        prepared.record.calls.append("cut_off")
        return prepared, replace(forced, ended="length")
    slot = checked(prepared, call)
    if slot.doubt:
        slot = replace(slot, confirmed=slot.doubt)
    # A free retry is no use to a model that would not call at all.
    return prepared, replace(forced, slots=(replace(slot, outcome="forced", is_told=True),))


def _never_called(prepared: Prepared) -> NoReturn:
    raise InvalidToolCall(f"`tool_choice` requires a call, but {prepared.name} made none that may be delivered.")


def _excused(prepared: Prepared, draft: Draft, has_failed: bool) -> Draft:
    """Accepts a draft that reports a failure, asks the user or declines.

    Other words may claim work that was not done.
    """
    if not draft.is_restored and draft.text.strip() and (has_failed or only_declines(draft.text)):
        return draft
    raise CallMissing(
        f"{prepared.name} answered although `{prepared.pending_calls[0]}`, which `must_call` lists, has not "
        "succeeded, and did not call it when told. The answer was withheld, since it may claim work that was not done."
    )


def with_answer_checked(prepared: Prepared, draft: Draft) -> Draft:
    """Validates the draft against the response format. Its JSON is kept or coerced, or it gets a finding."""
    checker = prepared.contract.answer
    if checker is None or draft.slots or draft.cut or draft.finding:
        return draft
    text = draft.text.strip()
    fenced = _FENCE.fullmatch(text)
    if fenced:
        text = fenced[1].strip()
    try:
        value, own_text = model_json.leading(text)
    except ValueError as error:
        return replace(draft, finding=f"it is not JSON ({error})")
    if own_text != text:
        return replace(draft, finding="text follows the JSON")
    finding = checker.finding(value)
    coerced = coerce(value, checker) if finding else value
    if finding and coerced is None:
        return replace(draft, finding=f"it does not fit the schema: {finding}")
    coerced = with_integers(coerced, checker.shape)
    if coerced is not value:
        prepared.record.mending.append("coerced")
        text = model_json.as_written(coerced, text)
    return replace(draft, text=text)


def wrong_answer(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to an answer that does not fit the response format.

    It is written under the schema, and then once more.
    """
    if not draft.finding:
        return None
    give_up = partial(_invalid_answer, prepared, draft)
    if not draft.is_constrained:
        return Objection("constrain", partial(_constrained, prepared, draft), give_up, step="constrained")
    limit = 0 if draft.ended == "no_room" else 1
    return Objection("retry", partial(_corrected, prepared, draft), give_up, limit, step="retried")


def under_schema(prepared: Prepared, purpose: Purpose, request: Request, reasoning: str = "") -> Deciding[Draft]:
    """An answer that is written under the response format, after this reasoning."""
    checker = prepared.contract.answer
    assert checker is not None
    attempt = Attempt(purpose, request, prefill=Prefill(reasoning, "json"), schema=checker.reduced)
    written = yield from force_json(attempt)
    if not written.ran:
        return Draft("no_room", finding=written.problem, is_constrained=True)
    return Draft("length" if written.cut else "stop", text=written.text, is_constrained=True)


def _constrained(prepared: Prepared, draft: Draft) -> Revising:
    if draft.declined:
        prepared = without_tools(prepared)
    return prepared, (yield from under_schema(prepared, "constrain", prepared.request, draft.reasoning))


def _corrected(prepared: Prepared, draft: Draft) -> Revising:
    assert prepared.contract.answer is not None
    schema = model_json.dumps(prepared.contract.answer.schema)  # the prompt may show only its descriptions
    note = f"That answer was not accepted, because {draft.finding}. Give it again, to fit this JSON Schema:\n{schema}"
    second = yield from under_schema(prepared, "retry", after_answer(prepared.request, draft.text, note))
    return prepared, draft if second.ended == "no_room" else second


def _invalid_answer(prepared: Prepared, draft: Draft) -> NoReturn:
    raise InvalidOutput(
        f"{prepared.name} gave an answer that stayed invalid after mending, because {draft.finding}. "
        "A simpler schema or a larger model may help.",
        public=f"{prepared.name} gave an answer that stayed invalid after mending.",
    )


def needless_call(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to a call where none is allowed, or to an empty list of calls. The model goes on with no tools."""
    called_in_vain = draft.calls and not draft.cut
    only_declined = draft.declined and not draft.slots and not draft.text.strip()
    if not called_in_vain and not only_declined:
        return None
    return Objection("in_words", partial(_in_words, prepared, draft), partial(_no_words, prepared), step="in_words")


def _in_words(prepared: Prepared, draft: Draft) -> Revising:
    prepared = without_tools(prepared)
    request = prepared.request
    if prepared.family.repeats_calls and request.messages[-1].role == "tool":
        request = with_results_as_words(request, _WORDS_NOTE)
    prefill = Prefill(draft.reasoning, "answer", draft.text)
    flow: Flow = "nothing" if draft.text or draft.said else "all"  # after words, the model may say them all again
    second = yield from ask(Attempt("in_words", request, flow, prefill))
    return prepared, replace(
        second,
        text=draft.text + second.text.removeprefix(draft.text),
        ended="length" if second.ended == "no_room" else second.ended,
        given_up=draft.given_up,
    )


def _no_words(prepared: Prepared) -> NoReturn:
    raise InvalidOutput(f"{prepared.name} gave no answer in words, and no call was allowed or made.")


def without_tools(prepared: Prepared) -> Prepared:
    return replace(prepared, request=structs.replace(prepared.request, tools=()))
