"""What to look for in prose, and which closing markers there are no part of the answer."""

from functools import lru_cache

from msgspec import Struct

from rawgate.parsing.calls.mentions import marker_is_mentioned
from rawgate.parsing.cursor import SHORT, Needles, Read, needles
from rawgate.parsing.markup.forms import Forms, Tokens, firsts, is_tag, literal
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.prose import Prose


class Landmarks(Struct, frozen=True):
    openers: frozenset[str]  # of calls
    closers: tuple[Tokens, ...]  # of calls
    stop_openers: frozenset[str]  # `<s>`, where `</s>` is a stop word
    initials: frozenset[str]  # the first characters of all markers
    needles: Needles


@lru_cache(maxsize=256)
def landmarks(forms: Forms, with_calls: bool, others: frozenset[str]) -> Landmarks:
    """`others` are further words at which a call may begin."""
    openers: frozenset[str] = frozenset()
    closers: list[Tokens] = []
    if with_calls:
        openers = firsts([form.head for form in forms.calls], forms.section.opens)
        ends = [*forms.section.closes, *(line for form in forms.calls for line in form.tail_lines)]
        closers = [end for end in dict.fromkeys(ends) if is_tag(literal(end))]
    wrappers = (forms.reasoning.opens, forms.reasoning.closes, forms.answer.opens, forms.answer.closes)
    concluding = (forms.conclusion.opens, forms.conclusion.closes)
    stop_openers = frozenset(stop.replace("/", "", 1) for stop in forms.syntax.stop if stop.startswith("</"))
    starts = openers | stop_openers | firsts(*wrappers, *concluding, closers, forms.ignored, forms.stops)
    # A marker that is an ordinary word counts only at the start of a line.
    in_prose = frozenset(word for word in starts if not word[0].isalpha()) | others | {"\n", "`"}
    initials = frozenset(word[0] for word in starts | others)
    return Landmarks(openers, tuple(closers), stop_openers, initials, needles(in_prose))


class Strays:
    """Finds closing markers that close nothing. One that the answer speaks of is text."""

    def __init__(self, match: Matcher, marks: Landmarks, answer: Prose) -> None:
        self._match = match
        self._closers = (*match.forms.reasoning.closes, *marks.closers)
        self._answer = answer
        self.disarmed = False  # the answer has shown an opening marker as text
        self._stop_openers = marks.stop_openers
        self._stop_opened = False

    def take_last_stop(self) -> Read[bool]:
        """A stop word that has leaked at the end, unless it closes a tag of the answer's, as `</s>` does in HTML."""
        if self._stop_openers and not self._stop_opened:
            self._stop_opened = yield from self._match.cursor.sees_any(self._stop_openers)
        stopped = yield from self._match.sees(self._match.forms.stops)
        if not stopped:
            return False
        if self._stop_opened:
            self._stop_opened = False
            return False
        return (yield from self._match.at_end())

    def take(self, has_reasoned: bool) -> Read[bool]:
        match = self._match
        cursor = match.cursor
        reasoning = match.forms.reasoning
        shows_opener = yield from match.sees(reasoning.opens)
        self.disarmed |= shows_opener
        if self.disarmed or not self._answer.after_sentence:
            return False
        start = cursor.position
        # Where reasoning may open at any point, its markers count at any point. A line of its own may end
        # reasoning that the model never opened.
        anywhere = False
        if match.forms.syntax.interleaved or (self._answer.line_start and not has_reasoned):
            anywhere = yield from match.sees(reasoning.closes)
        doubled = False
        if has_reasoned and not self._answer.begun:
            doubled = yield from match.sees(reasoning.closes)
        taken = yield from match.take_all(self._closers)
        if not taken:
            return False
        if doubled:
            mentioned = yield from marker_is_mentioned(match)
            anywhere |= not mentioned
        last = yield from match.at_end()
        if not last:
            last = yield from match.sees_opener()
        if last or anywhere:
            self._answer.marker()
            return True
        if cursor.position - start > SHORT:
            self.disarmed = True
        cursor.seek(start)
        return False
