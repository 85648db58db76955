"""Gets an answer in words from a model that declined to call, or that called where no call is allowed."""

from msgspec import structs

from rawgate.parsing.events import BrokenCall, ParsedCall
from rawgate.parsing.parser import Parser
from rawgate.parsing.prefill import after_reasoning, before_answer
from rawgate.pipeline.draft import Draft, write_draft
from rawgate.pipeline.turn import Turn


async def in_words(turn: Turn, first: Draft) -> Draft:
    """With no tools on offer, the model goes on from what has been said, and whatever it writes is text."""
    turn.record.mending.append("in_words")
    family, said = turn.model.family, turn.outlet.said
    request = structs.replace(turn.request, tools=())
    prompt = before_answer(family, after_reasoning(family, await turn.render(request), first.reasoning)) + said
    draft = await write_draft(turn, request, prompt, "nothing" if said else "all")
    if said:
        await turn.outlet.say(draft.text.removeprefix(said))
    parser = Parser(family, turn.request.tools, prompt, unmarked=False)
    if any(isinstance(item, ParsedCall | BrokenCall) for item in (*parser.feed(draft.raw), *parser.close(draft.cut))):
        turn.record.calls.append("as_text")
        turn.record.notices["call_as_text"] = "the model wrote a call where none is allowed"
    return draft
