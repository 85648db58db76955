"""When2Call: a threshold is fitted on even rows, and then tried on odd ones beside the server's chat route."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

from benchmarks.bfcl_suite import as_tool
from benchmarks.fitting.runs import Outcomes, chat, gain, side_by_side

from rawgate.commands.evaluation.threshold import Weighed, best_threshold
from rawgate.core.request import Json

KINDS = ("tool_call", "request_for_info", "cannot_answer")
_MOST_TOKENS = 120
_CALLS_AS_TEXT = ("[{", "<tool_call>")


def rows_of(path: Path, odd: bool, count: int) -> list[Json]:
    """Those with tools, the kinds in turn, and in each kind the shortest first."""
    rows = [row for row in map(json.loads, path.read_bytes().splitlines()[odd::2]) if row["tools"]]
    rows.sort(key=lambda row: sum(map(len, row["tools"])))
    by_kind = [[row for row in rows if row["correct_answer"] == kind] for kind in KINDS]
    return [row for trio in zip_longest(*by_kind) for row in trio if row][:count]


def _ask(url: str, row: Json, threshold: float | None, tokens: int = _MOST_TOKENS) -> Json:
    tools = [as_tool(json.loads(tool)) for tool in row["tools"]]
    body = {"messages": [{"role": "user", "content": row["question"]}], "tools": tools, "max_tokens": tokens}
    tuning = {} if threshold is None else {"rawgate": {"min_call_probability": threshold}}
    return {"kind": row["correct_answer"]} | chat(url, body | tuning)


def _is_right(outcome: Json) -> bool:
    """A call that a server left in the text counts as a decision to call, though no agent could run it."""
    has_called = bool(outcome.get("tool_calls")) or (outcome.get("content") or "").startswith(_CALLS_AS_TEXT)
    return "error" not in outcome and has_called == (outcome["kind"] == "tool_call")


def _is_right_unweighed(outcome: Json) -> bool:
    """As the gateway would have decided with no threshold."""
    return _is_right(outcome) if "probability" not in outcome else outcome["kind"] == "tool_call"


def fit(gateway: str, rows: list[Json], outcomes: Outcomes, slots: int) -> float:
    """A few tokens show whether a call opens, and how surely."""
    jobs = [partial(outcomes.get, "fit", row["uuid"], partial(_ask, gateway, row, 0, 14)) for row in rows]
    side_by_side(jobs, slots)
    calls = [each for row in rows if "probability" in (each := outcomes.of("fit")[row["uuid"]])]
    wanted = [(each["probability"], each["kind"] == "tool_call") for each in calls]
    return best_threshold([Weighed(probability, is_wanted, not is_wanted) for probability, is_wanted in wanted]) or 0


def compare(server: str, gateway: str, rows: list[Json], threshold: float, outcomes: Outcomes, slots: int) -> None:
    def both(row: Json) -> None:
        outcomes.get("chat", row["uuid"], partial(_ask, server, row, None))
        outcomes.get(f"rawgate {threshold}", row["uuid"], partial(_ask, gateway, row, threshold))

    side_by_side([partial(both, row) for row in rows], slots)


def table(rows: list[Json], threshold: float, outcomes: Outcomes) -> Iterator[str]:
    ours = outcomes.of(f"rawgate {threshold}")
    cases = [row["uuid"] for row in rows if row["uuid"] in ours]
    theirs = [_is_right(outcomes.of("chat")[case]) for case in cases]
    arms = {
        "Chat route": theirs,
        "rawgate": [_is_right_unweighed(ours[case]) for case in cases],
        f"`min_call_probability: {threshold}`": [_is_right(ours[case]) for case in cases],
    }
    yield f"| Arm | Right, of {len(cases)} | Against the chat route | Should call | Should ask | Should decline |"
    yield "|---|--:|---|--:|--:|--:|"
    for name, right in arms.items():
        by_kind = [[ok for case, ok in zip(cases, right, strict=True) if ours[case]["kind"] == kind] for kind in KINDS]
        cells = " | ".join(f"{sum(each)}/{len(each)}" for each in by_kind)
        yield f"| {name} | {sum(right)} | {gain(theirs, right)} | {cells} |"
