"""What the doctor found."""

from typing import Literal

from msgspec import Struct, field

# fault: a finding. refused: an error that the caller sees. model: the model gave the layer nothing to get wrong.
# skipped: an earlier finding makes the check meaningless. fact: neither good nor bad.
Verdict = Literal["ok", "fault", "refused", "model", "unknown", "skipped", "fact"]
State = Literal["sound", "faulty", "inconclusive", "unreachable"]
Kind = Literal["ollama", "llama-server", "llama-swap", "rawgate", "endpoint"]


class Result(Struct, frozen=True):
    verdict: Verdict
    summary: str  # a few words, for a cell of the table
    detail: str = ""  # sentences
    evidence: dict[str, int] = field(default_factory=dict)  # token counts
    remedy: str = ""


class Layer(Struct, kw_only=True):
    url: str
    model: str
    kind: Kind = "endpoint"
    window: int | None = None
    error: str = ""  # why it could not be probed
    checks: dict[str, Result] = field(default_factory=dict)

    def having(self, verdict: Verdict) -> dict[str, Result]:
        return {name: result for name, result in self.checks.items() if result.verdict == verdict}

    @property
    def state(self) -> State:
        if self.error:
            return "unreachable"
        return "faulty" if self.having("fault") else "inconclusive" if self.having("unknown") else "sound"


class CannotTell(Exception):
    """Ends a check that has no evidence either way."""

    def __init__(self, summary: str, detail: str) -> None:
        super().__init__(detail)
        self.result = Result("unknown", summary, detail)


def exit_status(layers: list[Layer]) -> int:
    states = {layer.state for layer in layers}
    if states == {"sound"}:
        return 0
    return 1 if "faulty" in states and "unreachable" not in states else 2
