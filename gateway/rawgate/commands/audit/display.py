"""Entries and totals as lines. Models and callers wrote this text, so none of it may command a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from rawgate.audit.entry import Entry, Message
from rawgate.commands.audit.totals import Totals


def visible(line: str) -> str:
    """With control characters, line breaks and marks of direction spelt out."""
    if line.isprintable():
        return line
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def rows(entries: Sequence[Entry]) -> list[str]:
    table = [["TIME (UTC)", "REQUEST", "MODEL", "KEY", "CONVERSATION", "OUTCOME", "TOOLS", "MARK"]]
    for entry in entries:
        record = entry.record
        outcome = ", ".join(entry.failures) or record.outcome
        tools = ", ".join(entry.failed_tools or entry.called_tools)
        origin = [_time(record.time), record.request_id, record.model, record.key, record.conversation]
        table.append([*origin, outcome, tools, entry.mark.verdict if entry.mark else ""])
    return _aligned(table)


def actions(entries: Sequence[Entry], by_request: dict[str, dict[str, str]]) -> list[str]:
    table = [["TIME (UTC)", "REQUEST", "MODEL", "GUARD", "WHY"]]
    for record in (entry.record for entry in entries):
        for guard, why in by_request[record.request_id].items():
            table.append([_time(record.time), record.request_id, record.model, guard, why])
    return _aligned(table)


def summary(totals: Totals) -> Iterator[str]:
    if not (totals.first and totals.last):
        yield "No entry matches."
        return
    period = f"from {_time(totals.first)} to {_time(totals.last)} UTC"
    yield f"Requests: {totals.requests}, failed: {totals.failed}, {period}"
    for title, counts in (("Calls", totals.calls), ("Guards", totals.guards)):
        if counts:
            yield f"{title}: " + ", ".join(f"{count} {word}" for word, count in counts.most_common())
    for by, counts in totals.failures.items():
        if counts:
            yield ""
            yield f"Failures by {by}"
            yield from _ranked(counts, totals.requests_by.get(by))


def whole(entry: Entry) -> Iterator[str]:
    record = entry.record
    lost = record.lost_message or {}
    facts = {
        "request": record.request_id,
        "time": f"{_time(record.time)} UTC, for {record.seconds:g} s",
        "model": f"{record.model} on {record.backend}" if record.model else "",
        "key": record.key,
        "conversation": record.conversation,
        "outcome": record.outcome,
        "error": entry.error or record.error,
        "lost message": ", ".join(f"{key} {value}" for key, value in lost.items() if value not in (None, "")),
        "calls": ", ".join(record.calls),
        "mark": f"{entry.mark.verdict} {entry.mark.note}".strip() if entry.mark else "",
    }
    for kind, details in (("loss", record.losses), ("guard", record.guards), ("notice", record.notices)):
        facts |= {f"{kind} {word}": evidence for word, evidence in details.items()}
    yield from _aligned([[name, value] for name, value in facts.items() if value])
    for number, message in enumerate(entry.request.messages if entry.request else ()):
        yield from _block(f"Message {number} ({message.role})", message_lines(message))
    purposes = [f" ({each.get('purpose')})" for each in record.timeline] + [""] * len(entry.generations)
    for number, generation in enumerate(entry.generations):
        yield from _block(f"Raw output {number + 1}{purposes[number]}", generation.output.split("\n"))
    if entry.reply:
        yield from _block(f"Reply ({entry.reply.finish_reason})", message_lines(entry.reply.message))


def message_lines(message: Message) -> list[str]:
    lines = message.text.split("\n") if message.text else []
    return lines + [f"call: {call.name} {call.arguments}" for call in message.calls]


def _block(title: str, lines: Iterable[str]) -> list[str]:
    """Indented, so that no text can pass for a title."""
    return ["", title, *(f"    {line.expandtabs(4)}" for line in lines)]


def _ranked(counts: Counter[str], requests: Counter[str] | None) -> Iterator[str]:
    for word, count in counts.most_common():
        share = f" (of {requests[word]})" if requests else ""
        yield f"{count:7}  {word or '-'}{share}"


def _aligned(table: list[list[str]]) -> list[str]:
    cells = [[visible(cell) or "-" for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
