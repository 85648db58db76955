"""The first attempt at a reply, and the new start after a repetition."""

from dataclasses import replace

from rawgate.attempts.answers import under_schema, with_stronger_sampling, without_tools
from rawgate.attempts.base import Attempt, Deciding, Ending, Flow, Prepared, Purpose, Repeating, ask
from rawgate.attempts.review import reviewed
from rawgate.guards.steps import Steps
from rawgate.prompt.thinking import is_thinking


def reply(prepared: Prepared) -> Deciding[Ending]:
    if prepared.request.only_warms:
        yield Attempt("first", prepared.request)
        return Ending(cut=True)
    try:
        return (yield from _reply(prepared, "first"))
    except Repeating as repeating:
        if repeating.seen:
            raise
    return (yield from _reply(with_stronger_sampling(prepared), "repetition"))


def completion(prepared: Prepared) -> Deciding[Ending]:
    """Completes a prompt that the caller rendered itself."""
    if prepared.contract.answer:
        return (yield from _only_json(prepared, "first"))
    draft = yield from ask(Attempt("first", prepared.request, "all"))
    return Ending(cut=draft.cut, stop_word=draft.stop_word)


def _reply(prepared: Prepared, purpose: Purpose) -> Deciding[Ending]:
    contract = prepared.contract
    if contract.answer and not contract.callable and not is_thinking(prepared.family, prepared.request):
        return (yield from _only_json(prepared, purpose))
    # Text that may not be the reply is held, since what was sent cannot be withdrawn.
    may_be_withheld = prepared.entry.on_unsupported_answer == "error" and Steps(prepared.history).count
    is_bound = contract.forced or contract.answer or prepared.pending_calls or may_be_withheld
    flow: Flow = "reasoning" if is_bound else "all"
    draft = yield from ask(Attempt(purpose, prepared.request, flow))
    if draft.ended == "no_room":  # for a new start: the draft that repeated is all there is
        raise Repeating(replace(draft, problem=f"{prepared.name} kept repeating itself, and {draft.problem}."))
    return (yield from reviewed(prepared, draft))


def _only_json(prepared: Prepared, purpose: Purpose) -> Deciding[Ending]:
    prepared = without_tools(prepared)
    draft = yield from under_schema(prepared, purpose, prepared.request)
    return (yield from reviewed(prepared, draft))
