"""What the checks of one layer share."""

from collections.abc import Sequence
from dataclasses import dataclass

from rawgate.commands.doctor.client import Client, accepted
from rawgate.commands.doctor.replies import ObservedReply
from rawgate.commands.doctor.results import CannotTell, Layer, Result, Verdict
from rawgate.families.library import Library

ENOUGH = 0.9  # of the tokens that were sent; the joins between texts account for the rest
_WORDS = 400
NO_COUNT = "It reports no `usage.prompt_tokens`, or only an estimate, so nothing shows what reached the model."


@dataclass
class Probe:
    client: Client
    layer: Layer
    library: Library
    inner: Sequence[Layer] = ()  # those between this layer and the model
    doubt: str = ""  # why its counts prove nothing
    gain: int = 0  # the tokens that `words` of filler add to a user's message
    one_tool: ObservedReply | None = None

    @property
    def words(self) -> int:
        """Enough filler to see, and little enough to fit."""
        return min(_WORDS, (self.layer.window or 2**20) // 5)

    def tokens(self, reply: ObservedReply) -> int:
        count = accepted(reply).prompt_tokens
        if self.doubt or not count:
            raise CannotTell("no usable count", self.doubt or NO_COUNT)
        return count

    def expected(self, words: int) -> float:
        """The fewest tokens that so much filler may add."""
        return ENOUGH * words * self.gain / self.words

    def passed(self, check: str) -> bool:
        return self.layer.checks[check].verdict == "ok"

    def inner_verdicts(self, check: str) -> set[Verdict]:
        return {layer.checks[check].verdict for layer in self.inner if check in layer.checks}

    @property
    def takes_tools(self) -> bool:
        return self.layer.checks["tool_definitions"].verdict != "fault"


def refusal_of(what: str, reply: ObservedReply) -> Result:
    """Nothing is lost silently, but no agent can work through such a layer."""
    return Result("fault", f"refused ({reply.status})", f"It refuses {what}. {reply.complaint}")
