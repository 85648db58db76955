"""The review that every draft meets, whoever asked for it: an ordered table of objections, and the loop over it."""

from collections import Counter
from collections.abc import Callable

from rawgate.attempts.answers import empty, leftovers, missing_call, needless_call, with_answer_checked, wrong_answer
from rawgate.attempts.base import Deciding, Draft, Ending, Objection, Prepared, Purpose, Slot
from rawgate.attempts.calls import doubtful, invalid, still_invalid, unseen
from rawgate.attempts.rules import denied, unsupported_answer
from rawgate.attempts.slots import merged, with_calls_checked
from rawgate.attempts.steps import looping, out_of_order
from rawgate.attempts.unsure import unsure
from rawgate.core import model_json
from rawgate.core.errors import InvalidToolCall
from rawgate.core.events import Call
from rawgate.core.ids import new_id
from rawgate.core.request import ToolCall
from rawgate.guards.phrases import declines
from rawgate.parsing.events import ParsedCall
from rawgate.schemas.spelling import undeclared

Check = Callable[[Prepared, Draft], Objection | None]

REVIEW: tuple[Check, ...] = (
    empty,
    unsure,
    leftovers,
    unseen,
    doubtful,
    invalid,
    still_invalid,
    missing_call,
    wrong_answer,
    needless_call,
    denied,
    out_of_order,
    looping,
    unsupported_answer,
)
_MENDS_A_BEGUN_CALL = (invalid, still_invalid)


def reviewed(prepared: Prepared, draft: Draft) -> Deciding[Ending]:
    """Asks for new drafts until one meets no objection, or a guard raises its error."""
    used = Counter[tuple[Check, Purpose]]()
    given_up: set[Check] = set()  # on the present draft
    while True:
        draft = _checked(prepared, draft)
        found = _first_objection(prepared, draft, given_up)
        if found is None:
            return _ending(prepared, draft)
        check, objection = found
        if objection.trip:
            prepared.record.trips.update([objection.trip])
        is_bound = draft.begun is not None and check not in _MENDS_A_BEGUN_CALL
        if is_bound or used[check, objection.purpose] >= objection.limit:
            given_up.add(check)
            draft = objection.give_up()
            continue
        used[check, objection.purpose] += 1
        given_up.clear()
        if objection.step:
            prepared.record.mending.append(objection.step)
        prepared, draft = yield from objection.remedy()


def _checked(prepared: Prepared, draft: Draft) -> Draft:
    """Coerces and validates what is new in the draft, and joins it to the draft that it answers."""
    if draft.is_empty and draft.held:
        return draft  # for `empty` to settle
    draft = with_calls_checked(prepared, draft)
    draft = merged(prepared, draft)
    return with_answer_checked(prepared, draft)


def _first_objection(prepared: Prepared, draft: Draft, given_up: set[Check]) -> tuple[Check, Objection] | None:
    for check in REVIEW:
        objection = None if check in given_up else check(prepared, draft)
        if objection:
            return check, objection
    return None


def _ending(prepared: Prepared, draft: Draft) -> Ending:
    _require_begun_call(prepared, draft)
    return Ending(
        text=_text(prepared, draft),
        calls=tuple(_event(prepared, slot) for slot in draft.slots),
        outcomes=tuple("passed_invalid" if slot.finding else slot.outcome for slot in draft.slots),
        cut=draft.cut,
        stop_word=None if draft.slots else draft.stop_word,
    )


def _text(prepared: Prepared, draft: Draft) -> str:
    """What is still to be said. It names the calls that were given up, unless the model's own words do."""
    if prepared.contract.answer:
        return _text_under_format(prepared, draft)
    text = draft.preface + draft.unsaid
    is_explained = not draft.slots and declines(draft.text)
    if not is_explained:
        text += "".join(f"\n\n(The call to {name} was not made.)" for name in dict.fromkeys(draft.given_up))
    if not draft.said and text != draft.text:
        return text.lstrip("\n")
    return text


def _text_under_format(prepared: Prepared, draft: Draft) -> str:
    """The reply's text under a response format.

    Clients parse any text against the schema, so none may stand beside a call.
    """
    if not draft.slots:
        return draft.text
    if draft.given_up:
        raise InvalidToolCall(
            f"{prepared.name} gave up its call to {draft.given_up[0]}. Under a response format the reply cannot say "
            "so, and therefore the other calls of that step were withheld."
        )
    withheld = len(draft.text.strip())
    if withheld:
        prepared.record.notices["text_withheld"] = f"{withheld} characters stood beside a call"
    return ""


def _event(prepared: Prepared, slot: Slot) -> Call:
    call = slot.call
    assert isinstance(call, ParsedCall)  # `still_invalid` lets no other through
    checker = prepared.contract.checkers.get(call.name)
    count = checker and undeclared(call.arguments, checker.shape)
    if count:  # the tool will most likely ignore such a key, and with it what the model meant
        prepared.record.notices["undeclared_arguments"] = f"{count} in a call to {call.name}"
    text = model_json.as_written(call.arguments, call.raw)
    return Call(ToolCall(new_id("call_"), call.name, call.arguments), text, slot.finding, call.raw)


def _require_begun_call(prepared: Prepared, draft: Draft) -> None:
    """Raises unless the reply has the call that was begun. Some clients would close its JSON and run it."""
    begun = draft.begun
    if begun is None:
        return
    first = draft.slots[0].call if draft.slots else None
    if isinstance(first, ParsedCall) and begun.fits(first.name, first.arguments):
        return
    if draft.cut:
        raise InvalidToolCall(
            f"{prepared.name} ran out of tokens in a call to `{begun.name}`, so the call is incomplete and must not "
            "be run. Raise the token limit or the window, or ask for less in one call."
        )
    prepared.record.calls.append("invalid")
    raise InvalidToolCall(
        f"The call to `{begun.name}` that {prepared.name} finished differs from the start that was streamed, so it "
        "must not be run. With `stream_calls: false`, a call is sent only once it is whole."
    )
