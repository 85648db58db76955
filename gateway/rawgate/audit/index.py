"""A bounded index of the turns in an audit log and its marks. It keeps where they are, and reads each line once."""

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import Struct

from rawgate.audit.entry import Entry, Message, typed_entry
from rawgate.audit.following import Files, Follower, Place, line_at, open_files
from rawgate.audit.lines import entry_in, reading, rotated_files
from rawgate.audit.marks import Mark, Verdict, mark_in, marks_path
from rawgate.audit.turns import Joiner, is_step, questions_of
from rawgate.core.errors import ConfigError

T = TypeVar("T")

REQUESTS = 15_000  # of turns with an alarm, and as many of the others, so that traffic pushes no alarm out
_EXCERPT = 160  # characters


class Step(NamedTuple):
    request_id: str
    alarm: str
    place: Place | None  # None if it is known only from a mark


class Marked(NamedTuple):
    verdict: Verdict
    time: datetime
    note: str  # its beginning
    place: Place


class Listed(Struct, kw_only=True):
    """A turn, with no more of its text than a list shows."""

    steps: list[Step]
    alarms: tuple[str, ...]  # the kinds among its steps
    time: datetime
    model: str
    key: str
    conversation: str
    question: str  # its beginning
    asked: int  # a hash of all that the user has said so far
    answered: int  # a hash of its answer
    mark: Marked | None = None

    @property
    def id(self) -> str:
        return self.steps[-1].request_id

    @property
    def verdict(self) -> str:
        return self.mark.verdict if self.mark else ""


def hash_of_questions(messages: Sequence[Message]) -> int:
    return hash(questions_of(messages))


def hash_of_answer(answer: Message) -> int:
    return hash(answer.text.strip())


@dataclass(frozen=True)
class View:
    """The turns at one moment. Its files are open, so a rotation takes nothing away from it."""

    log: Path
    turns: list[Listed]
    skipped: int  # lines that could not be read
    is_partial: bool  # whether older turns were left out
    log_files: Files
    mark_files: Files

    def find(self, request_id: str) -> Listed | None:
        return next((turn for turn in self.turns for step in turn.steps if step.request_id == request_id), None)

    def entry_at(self, place: Place) -> Entry:
        return typed_entry(entry_in(line_at(self.log_files, place)))

    def last_entry(self, turn: Listed) -> Entry:
        place = turn.steps[-1].place
        if place:
            return self.entry_at(place)
        mark = self.mark_of(turn)
        return typed_entry(mark.entry if mark else None)

    def mark_of(self, turn: Listed) -> Mark | None:
        if turn.mark is None:
            return None
        return mark_in(line_at(self.mark_files, turn.mark.place), str(marks_path(self.log)))


class TurnIndex:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._logged = _Logged()
        self._marks = _Marks(log)
        self._thread = ThreadPoolExecutor(1, "turn-index")  # its own, so that a long read holds up no model's request

    async def read(self, use: Callable[[View], T]) -> T:
        """Catches up with the files, and calls `use` in the index's thread. A bad file is a ConfigError."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._read, use)

    def _read(self, use: Callable[[View], T]) -> T:
        with reading(self._log), ExitStack() as stack:
            mark_files = open_files([marks_path(self._log)], stack)
            log_files = open_files([*rotated_files(self._log), self._log], stack)
            if self._marks.follower.has_lost(mark_files) or not self._marks.follower.can_follow(mark_files):
                self._marks = _Marks(self._log)
            if not self._logged.follower.can_follow(log_files):
                self._logged = _Logged()
            self._marks.catch_up(mark_files)
            self._logged.catch_up(log_files)
            turns = self._marks.applied_to(self._logged.turns())
            skipped = self._logged.skipped.total() + self._marks.skipped
            is_partial = self._logged.is_partial or self._marks.is_partial
            return use(View(self._log, turns, skipped, is_partial, log_files, mark_files))


class _Shelf:
    """The newest turns that make up no more than `REQUESTS` requests."""

    def __init__(self) -> None:
        self.turns: OrderedDict[int, Listed] = OrderedDict()
        self.has_dropped = False
        self._requests = 0

    def put(self, number: int, turn: Listed) -> None:
        self.turns[number] = turn
        self._requests += len(turn.steps)
        while self._requests > REQUESTS:
            self.take(next(iter(self.turns)))
            self.has_dropped = True

    def take(self, number: int) -> list[Step]:
        """Removes a turn, if it is here, and gives its steps."""
        steps = self.turns.pop(number).steps if number in self.turns else []
        self._requests -= len(steps)
        return steps


class _Logged:
    def __init__(self) -> None:
        self.follower = Follower()
        self.skipped: Counter[bytes] = Counter()  # by file
        self._joiner = Joiner()
        self._alarmed = _Shelf()
        self._quiet = _Shelf()

    @property
    def is_partial(self) -> bool:
        return self._alarmed.has_dropped or self._quiet.has_dropped

    def turns(self) -> list[Listed]:
        return [*self._alarmed.turns.values(), *self._quiet.turns.values()]

    def catch_up(self, files: Files) -> None:
        self._forget_all_but(files)
        for place, line in self.follower.new_lines(files):
            try:
                entry = typed_entry(entry_in(line))
            except ValueError:
                self.skipped[place.file] += 1
                continue
            if is_step(entry):
                self._add(entry, place)

    def _add(self, entry: Entry, place: Place) -> None:
        number = self._joiner.turn_of(entry)
        steps = self._alarmed.take(number) or self._quiet.take(number)
        steps.append(Step(entry.record.request_id, entry.alarm, place))
        turn = _listed(entry, steps)
        shelf = self._alarmed if turn.alarms else self._quiet
        shelf.put(number, turn)

    def _forget_all_but(self, files: Files) -> None:
        self.skipped = Counter({name: self.skipped[name] for name in files})
        for shelf in (self._alarmed, self._quiet):
            for number, turn in list(shelf.turns.items()):
                place = turn.steps[-1].place
                if place and place.file not in files:
                    shelf.take(number)


class _Marks:
    def __init__(self, log: Path) -> None:
        self.follower = Follower()
        self.skipped = 0
        self.is_partial = False
        self._name = str(marks_path(log))
        self._latest: OrderedDict[str, Listed] = OrderedDict()  # for each request, the turn as its last mark has it

    def catch_up(self, files: Files) -> None:
        for place, line in self.follower.new_lines(files):
            mark = mark_in(line, self._name)
            if mark is None:
                self.skipped += 1
            else:
                self._add(mark, place)

    def applied_to(self, logged: Sequence[Listed]) -> list[Listed]:
        """Gives the log's turns their marks, and adds those that are left only in the marks."""
        copies = {name: copy for name, copy in self._latest.items() if name == copy.id}
        for turn in logged:
            turn.mark = None
            for step in turn.steps:
                copies.pop(step.request_id, None)
                mark = self._latest[step.request_id].mark if step.request_id in self._latest else None
                if mark and (turn.mark is None or mark.time >= turn.mark.time):
                    turn.mark = mark
        return [*logged, *copies.values()]

    def _add(self, mark: Mark, place: Place) -> None:
        try:
            entry = typed_entry(mark.entry)
        except ValueError as error:
            raise ConfigError(f"{self._name}: the turn of {mark.requests[-1]} cannot be read: {error}.") from None
        steps = [Step(name, "", None) for name in mark.requests[:-1]]
        copy = _listed(entry, [*steps, Step(mark.requests[-1], entry.alarm, None)])
        copy.mark = Marked(mark.verdict, mark.time, mark.note[:_EXCERPT], place)
        for name in mark.requests:
            self._latest[name] = copy
            self._latest.move_to_end(name)
        while len(self._latest) > 2 * REQUESTS:
            self._latest.popitem(last=False)
            self.is_partial = True


def _listed(entry: Entry, steps: list[Step]) -> Listed:
    record = entry.record
    questions = questions_of(entry.messages) or ("",)
    return Listed(
        steps=steps,
        alarms=tuple(dict.fromkeys(step.alarm for step in steps if step.alarm)),
        time=record.time,
        model=record.model[:_EXCERPT],
        key=record.key,
        conversation=record.conversation,
        question=questions[-1].strip()[:_EXCERPT],
        asked=hash_of_questions(entry.messages),
        answered=hash_of_answer(entry.reply.message if entry.reply else Message()),
    )
