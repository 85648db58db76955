"""What stands between a call's head and its tail. Picks the reader for the family's notation."""

import re
from collections.abc import Iterable

from rawgate.core.request import Json
from rawgate.families.syntax import Arguments
from rawgate.parsing.calls.names import offered_name
from rawgate.parsing.calls.objects import ObjectReader, as_object, read_keywords
from rawgate.parsing.cursor import Read, Unreadable, needles
from rawgate.parsing.events import NoCall, Parsed, ParsedCall, Recoveries
from rawgate.parsing.markup.forms import CallForm, Tokens, firsts, is_tag
from rawgate.parsing.markup.matching import Matcher
from rawgate.parsing.values.call_end import Closing, closing_of
from rawgate.parsing.values.declared import Declared
from rawgate.parsing.values.elements import read_elements
from rawgate.parsing.values.literals import Literals
from rawgate.parsing.values.strings import encodable
from rawgate.parsing.values.tagged import TaggedReader

FENCE_OPENS: tuple[Tokens, ...] = (("```", "json"), ("```", "python"), ("```",))
FENCE_CLOSES: tuple[Tokens, ...] = (("```",),)
_NOTATION = "{[(\"'`"  # what arguments that are not free text may begin with
_FRAME = re.compile(r"\A\r?\n|\r?\n\Z")


def read_objects(
    match: Matcher, form: CallForm, reader: ObjectReader, recoveries: Recoveries
) -> Read[ParsedCall | None]:
    """The body after a head with no name. Gives the last call; the earlier ones are in `reader.calls`."""
    fenced = yield from match.take(FENCE_OPENS)
    last = yield from reader.read()
    recoveries += reader.recoveries
    if fenced:
        closed = yield from match.take(FENCE_CLOSES)
        if closed:
            recoveries.append("code_fence")
    if form.body == "calls" and not reader.listed:
        recoveries.append("missing_brackets")
    return last


def read_arguments(match: Matcher, form: CallForm, name: str, recoveries: Recoveries) -> Read[Json]:
    """The body after a head that names the tool."""
    if form.body is None:
        return {}
    declared = Declared.of(match.tools.get(name))
    if match.forms.syntax.arguments.codec == "elements":
        return (yield from read_elements(match, form, declared, recoveries))
    arguments = yield from _arguments(match, form, name, declared, recoveries)
    declared.require_one_nesting(arguments, recoveries)
    return arguments


def finished(match: Matcher, calls: Iterable[ParsedCall], recoveries: Recoveries) -> list[Parsed]:
    """The calls under their offered names, each with these recoveries and its own."""
    events: list[Parsed] = []
    for call in calls:
        slips = [*recoveries, *call.recoveries]
        name = offered_name(match, call.name, slips)
        if name == match.forms.syntax.no_call and name not in match.tools:
            events.append(NoCall())
        else:
            events.append(ParsedCall(name, call.arguments, call.raw, tuple(dict.fromkeys(slips))))
    return events


def _arguments(match: Matcher, form: CallForm, name: str, declared: Declared, recoveries: Recoveries) -> Read[Json]:
    cursor = match.cursor
    dialect = match.forms.syntax.arguments
    closing = closing_of(match.forms, form)
    if form.body == "kwargs" or dialect.codec == "python":
        return (yield from read_keywords(cursor, declared, closing, recoveries))
    start = cursor.position
    ahead = yield from cursor.after_space()
    key = _key_of_free_text(form, dialect, declared, ahead)
    if key is not None:
        cursor.seek(start)
        text = yield from _free_text(match, key, closing)
        recoveries.append("free_text")
        return {key: text}
    if ahead == "(":
        recoveries.append("other_brackets")
        return (yield from read_keywords(cursor, declared, closing, recoveries, dialect))
    if dialect.codec == "tagged" and ahead != "{":
        return (yield from TaggedReader(match, form, declared, recoveries).read())
    if name in match.tools:
        missing = not (ahead or cursor.cut or declared.properties)
        if not missing:
            missing = yield from match.sees(form.tail_lines)
        if missing:
            recoveries.append("missing_arguments")
            return {}
    if dialect.codec == "tagged":
        recoveries.append("variant_spelling")
    texts = declared.texts() if dialect.quote else []
    literals = Literals(cursor, dialect, recoveries, closing, texts)
    if ahead == '"':
        value = yield from literals.value()
        return as_object(value, declared, recoveries)
    return (yield from literals.members("{", declared.properties))


def _key_of_free_text(form: CallForm, dialect: Arguments, declared: Declared, ahead: str) -> str | None:
    if ahead in _NOTATION or (ahead == "<" and dialect.codec == "tagged"):
        return None
    if not form.marked or not isinstance(form.head[-1], str):  # nothing shows where the text would begin
        return None
    return declared.sole_text()


def _free_text(match: Matcher, key: str, closing: Closing) -> Read[str]:
    """The one argument, written as it is. It must reach the end of the call, and show no sign of another notation."""
    cursor = match.cursor
    forms = match.forms
    start = cursor.position
    heads = [form.head for form in forms.calls if form.marked] + [pair.head for pair in forms.pairs.forms]
    tails = [tail for form in forms.calls for tail in form.tails]
    wrappers = (forms.reasoning.closes, forms.answer.closes, forms.section.closes, forms.stops)
    marks = frozenset(filter(is_tag, firsts(heads, tails, forms.pairs.closes, *wrappers)))
    found = yield from cursor.find(needles(marks))
    text = cursor.slice(start)
    if closing.marker:
        closed = yield from cursor.sees(closing.marker)
        text = _FRAME.sub("", text)
    elif found:
        end = cursor.position
        closed = yield from match.at_end()
        cursor.seek(end)
    else:
        closed = not cursor.cut
    has_notation = re.match(rf"""\s*{re.escape(key)}["']?\s*[:=>]|\s*\w*\s*\{{\s*["']""", text)
    if not closed or has_notation or not text.strip():
        raise Unreadable("the arguments are not an object")
    return encodable(text)
