"""Plays the replies of an audit log to another config's rules and guards, with no model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from rawgate.attempts.base import Draft, Prepared
from rawgate.attempts.review import REVIEW
from rawgate.attempts.rules import matching_rule
from rawgate.attempts.slots import label, with_calls_checked
from rawgate.audit.entry import Entry, LoggedReply
from rawgate.backends.base import Card
from rawgate.config import Config, ModelConfig
from rawgate.core.errors import GatewayError
from rawgate.core.metadata import Metadata
from rawgate.core.record import Record
from rawgate.families.library import Library
from rawgate.models.upstream import spellings
from rawgate.parsing.events import ParsedCall
from rawgate.pipeline.prepare import complete
from rawgate.protocols.base import past_arguments
from rawgate.protocols.chat import Chat

_GUARDS = (
    "approve", "deny", "requires", "must_call", "tool_loop", "max_steps", "tool_allow_list", "unsupported_answer",
    "rule_mismatch",
)  # fmt: skip


class Trial:
    def __init__(self, config: Config) -> None:
        self.judged = 0
        self.unjudged = 0  # entries with no conversation or no reply
        self.counts = Counter[str]()
        self.actions: dict[str, dict[str, str]] = {}  # by request id: each guard that would have acted, and why
        self._config = config
        self._family = Library()["chatml"]  # any will do, since the calls have been read already

    def acts_on(self, entry: Entry) -> bool:
        actions = self._actions(entry)
        if actions is None:
            self.unjudged += 1
            return False
        self.judged += 1
        self.counts.update(actions.keys())
        if actions:
            self.actions[entry.record.request_id] = actions
        return bool(actions)

    def summary(self) -> Iterator[str]:
        yield f"The config would have acted on {len(self.actions)} of {self.judged} replies."
        for guard, count in self.counts.most_common():
            yield f"  {guard}: {count} ({count / self.judged:.0%})"
        if self.unjudged:
            yield f"{self.unjudged} more entries hold no conversation or no reply, and cannot be judged."

    def _actions(self, entry: Entry) -> dict[str, str] | None:
        if not entry.reply or not entry.request or not entry.request.messages:
            return None
        name = entry.record.model
        record = Record(entry.record.protocol)
        try:
            request = Chat(entry.stored["request"]).request
            card = Card(name=name, metadata=Metadata(), vision=True)
            prepared = complete(request, name, self._settings(name), card, self._family, record)
        except GatewayError:
            return None
        actions = [*record.trips.items(), *_objections(prepared, entry.reply)]
        return {guard: why for guard, why in actions if guard in _GUARDS}

    def _settings(self, name: str) -> ModelConfig:
        """The entry of that name, else one for that model or with a fitting alias, else the defaults."""
        models = self._config.models
        if name in models:
            return models[name]
        for served, settings in models.items():
            is_its_model = name.lower() in spellings(settings.model or served)
            if is_its_model or any(fnmatchcase(name, alias) for alias in settings.aliases):
                return settings
        return self._config.defaults


def _objections(prepared: Prepared, reply: LoggedReply) -> Iterator[tuple[str, str]]:
    """Every row of the review on its own, and the rules of `approve`."""
    calls = []
    for call in reply.message.calls:
        arguments = past_arguments(call.arguments)
        calls.append(ParsedCall(call.name, arguments if isinstance(arguments, dict) else {}, call.arguments))
    draft = with_calls_checked(prepared, Draft(text=reply.message.text, calls=tuple(calls)))
    draft = replace(draft, ended="length" if reply.finish_reason == "length" else "stop")
    for check in REVIEW:
        objection = check(prepared, draft)
        if objection and objection.trip:
            yield objection.trip
    for parsed in calls:
        match = matching_rule(prepared, prepared.entry.approve, parsed.name, parsed.arguments)
        if match:
            yield "approve", f"The call to {label(parsed)} would wait. {match.reason}"
