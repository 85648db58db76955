"""Objections that rest on where values came from: a call that a rule denies, and an answer that nothing supports."""

from functools import partial
from typing import NoReturn

from rawgate.attempts.base import Draft, Objection, Prepared, Trip
from rawgate.attempts.feedback import about_answer, about_calls
from rawgate.attempts.slots import label
from rawgate.core.errors import CallDenied, UnsupportedAnswer
from rawgate.core.patterns import CallRule
from rawgate.core.request import Json
from rawgate.guards.claims import unsupported
from rawgate.guards.rules import Match, first_match, listed
from rawgate.guards.steps import Steps
from rawgate.parsing.events import ParsedCall

_DENIED_NOTE = "This call was not run, because {why}. Do not make it again. Ask the user, or do something else."
_WHENCE = {"result": "only a tool's result gave", "none": "nobody has given"}
_UNSUPPORTED_NOTE = (
    "Your answer names {names}, but neither the user nor a tool has given that. "
    "Do the work that is missing, or say what was really done."
)


def matching_rule(prepared: Prepared, rules: tuple[str | CallRule, ...], name: str, arguments: Json) -> Match | None:
    checker = prepared.contract.checkers.get(name)
    return first_match(rules, name, arguments, checker.shape.properties.keys() if checker else None, prepared.sources)


def denied(prepared: Prepared, draft: Draft) -> Objection | None:
    """A call that matches a rule of `deny`, as it would be delivered."""
    if not prepared.entry.deny:
        return None
    notes = {}
    reasons = []
    for place, slot in enumerate(draft.slots):
        call = slot.call
        assert isinstance(call, ParsedCall)  # `still_invalid` lets no other through
        match = matching_rule(prepared, prepared.entry.deny, call.name, call.arguments)
        if match:
            notes[place] = _DENIED_NOTE.format(why=_why(prepared, match, call.arguments))
            reasons.append(f"The call to {label(call)} is denied. {match.reason}")
    if not notes:
        return None
    remedy = partial(about_calls, prepared, draft, "deny", notes)
    return Objection("deny", remedy, partial(_insists, prepared, draft, reasons[0]), trip=("deny", reasons[0][:300]))


def _why(prepared: Prepared, match: Match, arguments: Json) -> str:
    """Tells the model why its call was denied.

    It names the arguments but not their bounds, which invite a way round.
    """
    keys = list(match.rule.arguments)
    if not keys or match.unknown:
        return "a rule forbids this tool"
    for key in keys if match.rule.tests_source else ():
        sources = {origin.source for _, origin in prepared.sources.in_arguments(arguments.get(key))}
        for source, words in _WHENCE.items():
            if source in sources:
                return f"a rule forbids a value for `{key}` that {words}"
    return f"a rule forbids this value for {listed(keys)}"


def _insists(prepared: Prepared, draft: Draft, reason: str) -> NoReturn:
    prepared.record.calls += ["dropped"] * len(draft.slots)
    raise CallDenied(f"{prepared.name} insists on a call that `deny` forbids. {reason}")


def unsupported_answer(prepared: Prepared, draft: Draft) -> Objection | None:
    """Objects to an answer after tool use that names a file, address or code which appears nowhere before."""
    if draft.slots or not Steps(prepared.history).count:
        return None
    found = unsupported(draft.text, prepared.history, prepared.markup.tools)
    if not found:
        return None
    kinds = ", ".join(each.kind for each in found[:10])
    trip: Trip = ("unsupported_answer", f"named in the answer, and nowhere before: {kinds}")
    note = _UNSUPPORTED_NOTE.format(names=listed([each.name for each in found[:5]]))
    remedy = partial(about_answer, prepared, draft, "unsupported", note)
    if prepared.entry.on_unsupported_answer == "warn":
        return Objection("unsupported", remedy, lambda: draft, limit=0, trip=trip)
    return Objection("unsupported", remedy, partial(_withheld, prepared, kinds), trip=trip)


def _withheld(prepared: Prepared, kinds: str) -> NoReturn:
    raise UnsupportedAnswer(
        f"The answer of {prepared.name} names what appears nowhere in the conversation ({kinds}), also after it was "
        "told. It was withheld, since it may claim work that was not done. `on_unsupported_answer: warn` delivers it."
    )
