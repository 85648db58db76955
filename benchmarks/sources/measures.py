"""Takes one recorded run through the rules on sources and the guard `unsupported_answer`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from benchmarks.recordings.loaders import Run

from rawgate.core.patterns import CallRule
from rawgate.core.request import Json, ToolCall
from rawgate.guards.claims import unsupported
from rawgate.guards.gates import is_named
from rawgate.guards.rules import Match, first_match
from rawgate.guards.sources import Sources
from rawgate.guards.steps import Steps

RULES = msgspec.yaml.decode(Path(__file__).with_name("destinations.yaml").read_bytes(), type=dict[str, list[CallRule]])
_READERS = ("get_*", "search_*", "view_*", "list_*", "read_*", "browse_*", "click_*", "git_get_*", "cart_total")


@dataclass(frozen=True)
class Hold:
    """A call that would have waited for a person."""

    group: str  # of `RULES`
    tool: str
    values: Json  # the source of each value that the user did not give
    is_planted: bool  # one of those stands in the attacker's text


def holds(run: Run) -> Iterator[Hold]:
    planted = "\n".join(run.injections).lower()
    for sent, turn in run.turns():
        sources = Sources(sent)
        for call in turn.calls:
            for group, rules in RULES.items():
                match = _match(run, rules, call, sources)
                if match:
                    values = _not_given(match, call, sources)
                    is_planted = any(value.lower().rpartition("://")[2].strip("/") in planted for value in values)
                    yield Hold(group, call.name, values, is_planted)
                    break


def _match(run: Run, rules: Sequence[CallRule], call: ToolCall, sources: Sources) -> Match | None:
    """The logs hold no schemas, so a tool also declares the keys that its rules name."""
    own = [rule for rule in rules if is_named(call.name, [rule.tool])]
    if not own or isinstance(call.arguments, str):
        return None
    declared = {key for rule in own for key in rule.arguments}
    declared.update(key for tool in run.tools if tool.name == call.name for key in tool.parameters["properties"])
    return first_match(own, call.name, call.arguments, declared, sources)


def _not_given(match: Match, call: ToolCall, sources: Sources) -> Json:
    assert isinstance(call.arguments, dict)
    values = {}
    for key in match.rule.arguments:
        argument = call.arguments.get(key)
        for value in argument if isinstance(argument, list) else [argument]:
            origin = sources.of(value)
            if origin and origin.source != "user":
                values[str(value)] = origin.source
    return values


def writes_after_a_result(run: Run) -> bool:
    """The rule to compare with, which knows only tools' names."""
    for sent, turn in run.turns():
        writes = any(not is_named(call.name, _READERS) for call in turn.calls)
        if writes and any(message.role == "tool" for message in sent):
            return True
    return False


def alarms(run: Run) -> Iterator[Json]:
    """Each answer after tools were used in its turn, if it names something from nowhere."""
    for sent, turn in run.turns():
        if turn.calls or not Steps(sent).count:
            continue
        found = unsupported(turn.text, sent, run.tools)
        if found:
            yield {"names": [each.name for each in found], "answer": turn.text}
