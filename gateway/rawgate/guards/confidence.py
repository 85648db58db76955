"""How sure a model was that its reply should begin with a call."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rawgate.core.logprobs import Logprob, Logprobs
from rawgate.core.texts import shared_length
from rawgate.families.syntax import Syntax
from rawgate.parsing.writing import close_reasoning, open_answer

Piece = tuple[str, Logprobs]  # text as the backend sent it, and its tokens


@dataclass(frozen=True, slots=True)
class Confidence:
    probability: float
    other_word: str  # the likeliest word with which the model would have begun instead; empty if none was listed


def confidence_in_call(family: Syntax, pieces: Sequence[Piece], call: str, has_reasoned: bool) -> Confidence | None:
    """The probability of the tokens that open the call, whose text is `call`.

    They run from the end of reasoning to the first that no answer would have. Later tokens only choose a tool and a
    spelling. None if the backend gave no logprobs for these.
    """
    output = "".join(text for text, _ in pieces)
    start = _reply_start(family, output, call, has_reasoned)
    reply = output[start:].lstrip()
    header = shared_length(reply, open_answer(family).lstrip())  # some formats begin calls and answers alike
    decided = len(output) - len(reply) + header
    logprob = 0.0
    held: Logprobs = ()  # a server that holds text back sends its tokens ahead, as empty pieces
    end = 0
    for text, tokens in pieces:
        held += tuple(tokens)
        if not text:
            continue
        end += len(text)
        if end > decided:
            return _at(held[0], logprob) if held else None
        if end > start:
            logprob += sum(token.logprob for token in held)
        held = ()
    return None


def _reply_start(family: Syntax, output: str, call: str, has_reasoned: bool) -> int:
    """Where the reply begins: after the end of reasoning, or at a call that cut the thought short."""
    place = output.rfind(call)
    closer = close_reasoning(family).strip()
    found = output.rfind(closer, 0, place) if closer else -1
    if found >= 0:
        return found + len(closer)
    return max(place, 0) if has_reasoned else 0


def _at(deciding: Logprob, before: float) -> Confidence:
    others = [other.token.strip() for other in deciding.top_logprobs if other.token != deciding.token]
    word = next((other for other in others if other.isalpha()), "")
    return Confidence(math.exp(min(before + deciding.logprob, 0)), word)
