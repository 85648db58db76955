"""A draft's calls as slots: validates each, and merges a second draft into the one that it answers."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from rawgate.attempts.base import Draft, Held, Prepared, Slot
from rawgate.core.request import Json
from rawgate.guards.doubts import UNCONFIRMABLE
from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.schemas.changes import call_words
from rawgate.schemas.coerce import coerce
from rawgate.schemas.spelling import as_declared, with_integers

# The model was told to do something else, so a call that it then leaves out is not missed.
_TURNED_DOWN = ("tool_loop", "repeat", "requires")


def with_calls_checked(prepared: Prepared, draft: Draft) -> Draft:
    """Moves the draft's calls into slots. Where no tool may be called, they stay for `needless_call`."""
    if not draft.calls or not prepared.contract.callable:
        return draft
    whole = [call for call in draft.calls if not (isinstance(call, BrokenCall) and call.cut)]
    prepared.record.calls += ["cut_off"] * (len(draft.calls) - len(whole))
    wanted = _chosen(prepared, whole)
    given_up = draft.given_up
    if not prepared.request.parallel_calls:
        if draft.held:  # a correction in several parts
            given_up += tuple(map(label, wanted[1:]))
        wanted = wanted[:1]
    note_dropped(prepared, len(whole) - len(wanted), "broke `tool_choice` or `parallel_tool_calls`")
    slots = tuple(checked(prepared, call) for call in wanted)
    has_cut_call = len(whole) < len(draft.calls)
    return replace(draft, calls=(), slots=slots, given_up=given_up, has_cut_call=has_cut_call)


def checked(prepared: Prepared, call: ParsedCall | BrokenCall) -> Slot:
    """The call as it is, or coerced, or with its finding."""
    if isinstance(call, BrokenCall):
        return Slot(call, f"it cannot be read: {call.problem.rstrip('.')}")
    contract = prepared.contract
    prepared.record.recoveries += call.recoveries
    if call.name not in contract.callable:
        return Slot(call, contract.finding(call.name, call.arguments))
    checker = contract.checkers[call.name]
    arguments = as_declared(call.name, call.arguments, checker.shape)
    finding = checker.finding(arguments)
    if finding:
        coerced = coerce(arguments, checker)
        if not isinstance(coerced, dict):
            return Slot(structs.replace(call, arguments=arguments), f"its arguments do not fit the schema: {finding}")
        # A decoded string may hold misspelt keys of its own.
        arguments = as_declared(call.name, coerced, checker.shape)
        if checker.finding(arguments):
            arguments = coerced
    typed = with_integers(arguments, checker.shape)
    if finding is None and typed is arguments and arguments == call.arguments:
        return Slot(call, outcome="recovered" if call.recoveries else "valid")
    prepared.record.mending.append("coerced")
    return Slot(structs.replace(call, arguments=typed), outcome="coerced")


def merged(prepared: Prepared, draft: Draft) -> Draft:
    """The held draft's calls that stand, and every call of the draft that answers it."""
    held = draft.held
    if held is None:
        return draft
    earlier = held.draft
    slots, missed = _filled(prepared, held, draft.slots)
    if held.purpose == "retry" and _binds(prepared, held, slots, missed):
        return restored(held)
    note_dropped(prepared, len(missed), f"were not made again after `{held.purpose}`")
    made = {label(slot.call) for slot in draft.slots}
    given_up = [*(name for name in earlier.given_up if name not in made), *draft.given_up]
    if held.purpose not in _TURNED_DOWN:
        given_up += [label(slot.call) for slot in missed if slot.call.name or call_words(slot.call.raw)]
    if held.places and not missed:  # the words of this draft only answer our note
        ended = "length" if draft.cut else earlier.ended
        return replace(earlier, slots=slots, given_up=tuple(given_up), ended=ended, is_restored=False)
    preface = with_quoted(earlier, missed) if held.purpose == "confirm" else earlier.preface
    return replace(draft, slots=slots, given_up=tuple(given_up), preface=preface, held=None)


def restored(held: Held) -> Draft:
    """The held draft once more, for a model whose answer cannot take its place."""
    slots = list(held.draft.slots)
    if held.purpose == "retry":
        for place in held.places:
            slots[place] = replace(slots[place], is_told=True)
    return replace(held.draft, slots=tuple(slots), is_restored=True)


def with_quoted(draft: Draft, slots: Sequence[Slot]) -> str:
    """The draft's unsaid text, after these calls as code. In that form no agent runs them."""
    quoted = "".join(f"\n\n````\n{slot.call.raw.strip()}\n````" for slot in slots)
    rest = draft.unsaid.strip()
    return draft.preface + quoted + (f"\n\n{rest}" if rest else "")


def note_dropped(prepared: Prepared, count: int, reason: str) -> None:
    if count:
        prepared.record.calls += ["dropped"] * count
        prepared.record.notices["calls_dropped"] = f"{count} {reason}"


def label(call: ParsedCall | BrokenCall) -> str:
    """How the reply's text names the call's tool."""
    return f"`{call.name[:100]}`" if call.name else "a tool"


def identity(call: ParsedCall | BrokenCall) -> tuple[str | None, Json | str]:
    if isinstance(call, ParsedCall):
        return call.name, call.arguments
    return call.name, call.raw


def _chosen(prepared: Prepared, calls: list[ParsedCall | BrokenCall]) -> list[ParsedCall | BrokenCall]:
    """The calls that a required `tool_choice` does not rule out."""
    contract = prepared.contract
    if not contract.forced:
        return calls
    wanted = [call for call in calls if _aims_at(call, contract.callable)]
    if wanted and prepared.request.parallel_calls:  # siblings with no known name may yet be mended
        return [call for call in calls if call.name in contract.callable or call.name not in contract.checkers]
    return wanted


def _aims_at(call: ParsedCall | BrokenCall, names: Sequence[str]) -> bool:
    """Whether the call is for one of these tools.

    Small models copy their prompt's example, and then there is nothing to mend.
    """
    if call.name is None:
        return any(name in call.raw for name in names)
    return call.name in names


def _filled(prepared: Prepared, held: Held, written: Sequence[Slot]) -> tuple[tuple[Slot, ...], list[Slot]]:
    """The slots with new calls in the held places, and the held calls that none has replaced."""
    before = held.draft.slots
    standing = [identity(slot.call) for place, slot in enumerate(before) if place not in held.places]
    offers = [slot for slot in written if identity(slot.call) not in standing]
    rows = [[slot] for slot in before] or [[]]
    missed = []
    # A call with a sound name chooses first, since one without may take any offer.
    for place in sorted(held.places, key=lambda at: (before[at].call.name not in prepared.contract.callable, at)):
        offer = _offer_for(prepared, before[place], offers)
        if offer is None:
            missed.append(before[place])
            rows[place] = []
        else:
            offers.remove(offer)
            rows[place] = [_successor(prepared, held, before[place], offer)]
    rows[max(held.places, default=-1)] += offers
    return tuple(slot for row in rows for slot in row), missed


def _offer_for(prepared: Prepared, slot: Slot, offers: Sequence[Slot]) -> Slot | None:
    same_call = [offer for offer in offers if identity(offer.call) == identity(slot.call)]
    same_tool = [offer for offer in offers if offer.call.name == slot.call.name]
    fitting = same_call + same_tool + [offer for offer in offers if offer.call.name is None]
    if slot.call.name not in prepared.contract.callable:
        fitting += offers
    return next(iter(fitting), None)


def _successor(prepared: Prepared, held: Held, slot: Slot, offer: Slot) -> Slot:
    """The offer, with what the model has been told or has confirmed about the call that it replaces."""
    offer = replace(offer, confirmed=slot.confirmed)
    if held.purpose == "confirm" and identity(offer.call) == identity(slot.call) and offer.doubt not in UNCONFIRMABLE:
        return replace(offer, confirmed=offer.doubt or slot.confirmed)
    if held.purpose != "retry":
        return offer
    # An unknown tool gets more corrections, since no constraint may choose a tool for the model.
    is_unknown = isinstance(offer.call, ParsedCall) and offer.call.name not in prepared.contract.callable
    return replace(offer, outcome="retried", is_told=offer.finding == slot.finding and not is_unknown)


def _binds(prepared: Prepared, held: Held, slots: Sequence[Slot], missed: Sequence[Slot]) -> bool:
    """Whether the held calls must stay: a call is required, or the caller has the start of one."""
    begun = held.draft.begun
    if begun:
        return not slots or not begun.fits(*identity(slots[0].call))
    return prepared.contract.forced and bool(missed) and not slots
