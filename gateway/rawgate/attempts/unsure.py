"""The objection to a call that the model was not sure enough of."""

from dataclasses import replace
from functools import partial

from msgspec import structs

from rawgate.attempts.answers import without_tools
from rawgate.attempts.base import Attempt, Draft, Objection, Prefill, Prepared, Revising, ask
from rawgate.core.request import Message, Request
from rawgate.parsing.writing import open_answer

_NOTE = "If you lack something that you need for this, ask me for it. If you cannot do it, say so. Make up nothing."


def unsure(prepared: Prepared, draft: Draft) -> Objection | None:
    """A reply to a user's message that begins with a call, whose probability is below `min_call_probability`."""
    least = prepared.entry.min_call_probability
    confidence = draft.confidence
    if least is None or confidence is None or confidence.probability >= least:
        return None
    if prepared.history[-1].role != "user":
        return None
    trip = f"{confidence.probability:.6g} is below {least:g}"
    remedy = partial(_in_words, prepared, draft, confidence.other_word)
    return Objection("unsure", remedy, lambda: draft, trip=("unsure_call", trip))


def _in_words(prepared: Prepared, draft: Draft, word: str) -> Revising:
    """The model goes on from the word that it would have chosen next. If it still calls, it is shown no tools."""
    prepared.record.calls += ["dropped"] * len(draft.slots)
    prepared = replace(prepared, contract=replace(prepared.contract, callable=()))
    if word and not open_answer(prepared.family):
        second = yield from ask(Attempt("unsure", prepared.request, prefill=Prefill(draft.reasoning, "answer", word)))
        if second.text.strip() and not second.calls:
            space = second.raw[: len(second.raw) - len(second.raw.lstrip())]
            return prepared, replace(second, text=word + space + second.text.lstrip())
    prepared = without_tools(replace(prepared, request=_with_note(prepared.request)))
    return prepared, (yield from ask(Attempt("unsure", prepared.request, prefill=Prefill(draft.reasoning, "answer"))))


def _with_note(request: Request) -> Request:
    *earlier, last = request.messages
    return structs.replace(request, messages=(*earlier, Message("user", (*last.parts, _NOTE))))
