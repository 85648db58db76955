"""Decides what becomes of a draft: it is accepted, mended, forced, or tried once more."""

from dataclasses import dataclass, field

from msgspec import structs

from rawgate.core.errors import ToolLoop
from rawgate.core.events import Call
from rawgate.guards.sampling import stronger
from rawgate.guards.steps import Steps
from rawgate.parsing.events import ParsedCall
from rawgate.parsing.prefill import after_reasoning
from rawgate.pipeline.draft import Draft, write_draft
from rawgate.pipeline.feedback import after_calls
from rawgate.pipeline.mending import make_call, mend_calls
from rawgate.pipeline.structured import structured_answer
from rawgate.pipeline.turn import Turn
from rawgate.pipeline.words import in_words

_LOOP_NOTE = (
    "This call was not run: you have made it twice already, and its result did not change. "
    "Use that result, or do something else."
)


@dataclass
class Ending:
    calls: list[Call] = field(default_factory=list)
    cut: bool = False
    stop_word: str | None = None


async def settle(turn: Turn, draft: Draft) -> Ending:
    contract = turn.contract
    if not (contract.forced or contract.answer or turn.owed) and _is_empty(draft):
        draft = await _again(turn, draft)
    steps, counted = Steps(turn.request.messages), len(turn.record.calls)
    ending = await _accept(turn, draft)
    if not (names := _cycle(turn, steps, ending)):
        return await _release(turn, draft, ending)
    turn.record.trips["tool_loop"] = " ".join(names)
    turn.record.calls[counted:] = ["dropped"] * len(ending.calls)
    repeated = [
        (ParsedCall(c.call.name, c.call.arguments, ""), _LOOP_NOTE)
        for c in ending.calls
        if isinstance(c.call.arguments, dict)
    ]
    turn.request, counted = after_calls(turn.request, draft, repeated), len(turn.record.calls)
    draft = await write_draft(turn, turn.request, await turn.render(turn.request), "nothing")
    if not _is_empty(draft) and not _cycle(turn, steps, ending := await _accept(turn, draft)):
        return await _release(turn, draft, ending)
    turn.record.calls[counted:] = ["dropped"] * len(ending.calls)
    raise ToolLoop(
        f"{turn.model.name} keeps calling {', '.join(names)} with the same arguments and the same results. "
        "If the tool is meant to be polled, add it to `polling_tools`."
    )


async def _accept(turn: Turn, draft: Draft) -> Ending:
    """Clears the text of a draft whose place something else takes."""
    contract = turn.contract
    calls = await mend_calls(turn, draft) if contract.callable else []
    if calls or (draft.cut and contract.callable and (draft.calls or not draft.text)):
        if contract.answer:  # clients parse any content against the schema
            if withheld := len(draft.text.strip()):
                turn.record.notices["text_withheld"] = f"{withheld} characters stood beside a call"
            draft.text = ""
        return Ending(calls, draft.cut)
    if contract.forced or turn.owed:
        if not contract.forced:
            turn.record.trips["must_call"] = " ".join(turn.owed)
        calls = await make_call(turn, draft, contract.callable if contract.forced else turn.owed[:1])
        ending = Ending(calls, cut=not calls)
    elif contract.answer:
        ending = Ending(cut=await structured_answer(turn, contract.answer, draft))
    elif (draft.calls and not draft.cut) or (draft.declined and not draft.text.strip()):
        words = await in_words(turn, draft)
        ending = Ending(cut=words.cut, stop_word=words.stop_word)
    else:
        return Ending(cut=draft.cut, stop_word=draft.stop_word)
    draft.text = ""
    return ending


async def _release(turn: Turn, draft: Draft, ending: Ending) -> Ending:
    """Says the text that was held."""
    if draft.held and (text := draft.text.removeprefix(said := turn.outlet.said)):
        await turn.outlet.say(f"\n\n{text}" if said and text == draft.text else text)
    return ending


def _is_empty(draft: Draft) -> bool:
    return not (draft.text.strip() or draft.calls or draft.declined or draft.cut or draft.stop_word)


async def _again(turn: Turn, empty: Draft) -> Draft:
    """Its reasoning is kept and closed, so that only the answer is left to write."""
    turn.record.trips["empty_reply"] = "retried"
    turn.request = structs.replace(turn.request, sampling=stronger(turn.request.sampling))
    prompt = after_reasoning(turn.model.family, empty.prompt, empty.reasoning)
    draft = await write_draft(turn, turn.request, prompt, "nothing")
    if draft.raw == empty.raw or _is_empty(draft):
        turn.record.trips["empty_reply"] = "retried, and still empty"
        return empty
    return draft


def _cycle(turn: Turn, steps: Steps, ending: Ending) -> list[str] | None:
    entry = turn.model.entry
    if not ending.calls or not entry.stop_tool_loops:
        return None
    return steps.cycle([call.call for call in ending.calls], entry.polling_tools)
