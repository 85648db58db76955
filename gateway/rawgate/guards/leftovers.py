"""Finds what must not be an answer: a family's own markup in any spelling, another's turn, or an unread call."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rawgate.core.request import Message, Tool
from rawgate.core.texts import Prefixes
from rawgate.guards.phrases import announces, supposes, takes_back
from rawgate.guards.spellings import odd_tokens, stem_of

FENCED_CALL = "a call in a code block"
_NEAR = 120  # characters
_TAG = r"<(?:[^<>\n]{1,100}>|/?[|｜][^<>\n]{1,100}(?=[<\n]|\Z))|\[/?[A-Z_]{4,24}\]"
_NAME_KEY = r"""["'](?:name|tool|tool_name|function|action)["']\s{0,9}:\s{0,9}["'](?P<named>[^"'\n]{1,100})["']"""
_ARGUMENTS_KEY = r"""["'](?:arg|param|input|action_input)\w{0,9}["']\s{0,9}:"""
_OBJECT_CALL = rf"(?:\[\s{{0,9}})?\{{[^{{}}]{{0,60}}?(?:\{{\s{{0,9}})?{_NAME_KEY}\s{{0,9}},\s{{0,9}}{_ARGUMENTS_KEY}"
_NAMED_CALL = re.compile(
    r"""\[?(?<![\w.-])(?P<name>[\w.-]{1,100})(?: ?\(\s{0,9}\{?|[ \n]?\{)\s{0,9}["']?(?P<key>[\w-]{1,64})["']? ?[=:]"""
)
# Such an object is a call only if a tool's name follows, but a stream must be held from its start.
_ARGUMENTS_FIRST = re.compile(r"""(?:\[\s{0,9})?\{\s{0,9}["'](?:arguments|parameters)["']\s{0,9}:""")
_NAME_LAST = re.compile(rf"{_NAME_KEY}\s{{0,9}}\}}")
_TAGS_AND_OBJECTS = re.compile(rf"(?P<tag>{_TAG})|{_ARGUMENTS_FIRST.pattern}|{_OBJECT_CALL}")
_OPENS_FENCE = re.compile(r"```\w{0,20}\s{1,20}\Z")
_BRACKET = re.compile(r"[<\[{(]")
# The end of a text that may yet become a tag or a call written as an object.
_OPEN_END = re.compile(
    r"""(?:<[^<>\n]{0,102}|\[/?[A-Z_]{0,24}|(?:\[\s{0,9})?\{\s{0,9}(?:["'][^}]{0,240})?|\[\s{0,9})\Z"""
)
_LAST_NAME = re.compile(r"""\[?(?<![\w.-])([\w.-]{1,100})([ \n]?|[ \n]?[({][\s{]{0,19}["']?[\w-]{0,64}["']? ?)\Z""")
_ROLES = ("user\n", "assistant\n", "system\n", "tool\n")  # what is left of a turn's head where its token is erased
_LATER_ROLE = re.compile(rf"(?<![^\n.!?])(?:{'|'.join(_ROLES)})")
_SHOWN = re.compile(
    r"(?ms)^[ \t]*(?P<fence>```+|~~~+).*?(?:^[ \t]*(?P=fence)|(?P=fence)[ \t]*$|\Z)"
    r"|(?P<ticks>`{1,9})[^`\n]+(?P=ticks)|^>[^\n]*"
    r"""|(?<!\S)["“'][<\[{].{0,8000}?[>\]}]["”'](?![\w:}\]])"""
    r"""|(?<![\w=:{\[,])(?<![:,] )(?:"[^\n]{1,400}?"(?![:\w,}\]])|“[^\n”]{1,400}”)"""
)
_SENTENCE_GOES_ON = re.compile(r" (?:[a-z]+[ ,.]|[a-z]+$)|[.,;:)?!](?:\s|\Z)")


@dataclass(frozen=True, slots=True)
class Leftover:
    start: int
    kind: str  # in words, and without any of the output
    tool: str | None  # the offered tool that it names
    is_shown: bool  # the words around it suggest that the model only shows it


@dataclass(frozen=True)
class Markup:
    """What to look for in the answers of one request."""

    markers: tuple[str, ...]  # the family's, and those that its template writes
    reasoning: str  # the family's pattern
    tools: tuple[Tool, ...]
    callable: Collection[str]
    erased: bool = False  # a call's markers are erased, so that any name with arguments may be one
    turns_erased: bool = False  # so is the token that opens a turn, and it cannot stop the model

    def leftover(self, text: str, sent: Sequence[Message]) -> Leftover | None:
        """The first one that is not in code or quotes, and not the caller's own markup."""
        if text.lstrip().startswith(_ROLES):
            return Leftover(0, "another's turn", None, is_shown=False)
        spans = list(self.candidates(text))
        if not spans:
            return None
        code = _SHOWN.sub(lambda shown: "\0" * len(shown[0]), text)
        found = [each for each in spans if code[each[0]] != "\0" and self._counts(text, *each, sent)]
        if not found:
            return self._fenced_call(text, spans[:8], sent)
        start, end = found[0]
        if text[start:end] in _ROLES:
            return Leftover(start, "another's turn", None, is_shown=False)
        is_call = _is_call(text[start:end])
        tool = next(filter(None, (self._tool_near(text, at) for at, _ in found[:8])), None)
        is_shown = _is_shown_call(text, start) if is_call else not tool and _only_names_tags(text, found)
        if any(text[at:until] in self.odd_tokens for at, until in found):
            is_shown = False  # no sentence names such a token without quotes
        return Leftover(start, "an unread call" if is_call else "markup", tool, is_shown)

    def candidates(self, text: str) -> Iterator[tuple[int, int]]:
        """The spans that look like markup or a call, wherever they stand."""
        spans = [(at, at + len(token)) for token in self.odd_tokens if (at := text.find(token)) >= 0]
        if self.turns_erased:
            spans += [found.span() for found in _LATER_ROLE.finditer(text)]
        if _BRACKET.search(text):
            spans += [found.span() for found in _TAGS_AND_OBJECTS.finditer(text) if self._is_tag_or_call(found)]
            spans += [found.span() for found in _NAMED_CALL.finditer(text) if self._is_named_call(found)]
        return iter(sorted(spans))

    def open_end(self, text: str) -> int:
        """Where the end of the text begins that may yet become a candidate."""
        near = max(len(text) - 3 * _NEAR, 0)
        opened = _OPEN_END.search(text, near)
        start = opened.start() if opened else len(text)
        name = _LAST_NAME.search(text, near) if self.callable else None
        if name and self._may_name_a_tool(name[1], is_whole=bool(name[2])):
            start = min(start, name.start())
        if self.odd_tokens or self.turns_erased:
            start = min(start, len(self._odd_prefixes.split(text)[0]))
        return start

    @cached_property
    def odd_tokens(self) -> tuple[str, ...]:
        return odd_tokens(self.markers)

    @cached_property
    def _odd_prefixes(self) -> Prefixes:
        return Prefixes(self.odd_tokens + (_ROLES if self.turns_erased else ()))

    @cached_property
    def _names(self) -> str:
        return "".join(f"\n{name}\nfunctions.{name}" for name in self.callable) + "\n"

    def _fenced_call(self, text: str, spans: Sequence[tuple[int, int]], sent: Sequence[Message]) -> Leftover | None:
        """A call that the model says it makes, and then puts in a code block. Delivered as text, it ends the run."""
        for (start, end), (following, _) in zip(spans, [*spans[1:], *spans[-1:]], strict=True):
            tool = self._tool_near(text, start) or self._tool_near(text, following)
            if tool in self.callable and _is_announced_code(text, start) and self._counts(text, start, end, sent):
                return Leftover(start, FENCED_CALL, tool, is_shown=True)
        return None

    def _may_name_a_tool(self, word: str, *, is_whole: bool) -> bool:
        return self.erased or (f"\n{word}\n" if is_whole else f"\n{word}") in self._names

    def _is_tag_or_call(self, found: re.Match[str]) -> bool:
        if found["tag"]:
            return stem_of(found["tag"], self.markers) is not None
        return bool(self.callable) and (not found["named"] or self._may_name_a_tool(found["named"], is_whole=True))

    def _is_named_call(self, found: re.Match[str]) -> bool:
        """An offered tool with one of its own keys. With erased markers, also any name in the notation of a call."""
        name = found["name"].removeprefix("functions.")
        if name in self.callable:
            parameters = next(tool.parameters for tool in self.tools if tool.name == name)
            return found["key"] in str(parameters.get("properties"))
        return bool(self.callable) and self.erased and (found[0].startswith("[") or f'{name}{{"' in found[0])

    def _counts(self, text: str, start: int, end: int, sent: Sequence[Message]) -> bool:
        """Whether a candidate is the model's own markup, and not a mention, ordinary XML or a quotation."""
        written = text[start:end]
        quotation = text[start : end + _NEAR // 4].rstrip()
        if any(quotation in message.text for message in sent if message.role != "assistant"):
            return False
        if _ARGUMENTS_FIRST.match(written):
            return self._tool_near(text, start) is not None
        if _is_call(written) or written in (*self.odd_tokens, *_ROLES):
            return True
        if self._tool_near(text, start) and not _SENTENCE_GOES_ON.match(text, end):
            return True
        if _SENTENCE_GOES_ON.match(text, end) and not _encloses(text, written, end):
            return False
        word = _word(written)
        if any(word in message.text for message in sent if message.role in ("system", "user")):
            return False  # the caller has taught this markup, and may read it itself
        stem = stem_of(written, self.markers)
        if stem is None or not stem.is_plain_word or stem.letters in self.reasoning.lower():
            return True
        if written.startswith("</"):
            return word not in text[:start].replace("</", "") + " "
        return written.startswith(f"{word}=") or not text[:start].strip()

    def _tool_near(self, text: str, start: int) -> str | None:
        """The offered tool whose name follows closely, as in a call and not in a sentence."""
        if _ARGUMENTS_FIRST.match(text, start):
            names = (found["named"] for found in _NAME_LAST.finditer(text, start, start + 16 * _NEAR))
            return next((name for name in names if name in self.callable), None)
        near = text[start : start + _NEAR]
        named = (tool.name for tool in self.tools if tool.name in near)
        return next((name for name in named if re.search(rf"(?<![a-z] )(?<!\w){re.escape(name)}(?!\w)", near)), None)


class Holdback:
    """Lets an answer flow up to its first candidate. What follows waits for the review."""

    def __init__(self, markup: Markup) -> None:
        self.is_holding = False
        self._markup = markup
        self._pending = ""
        self._has_begun = False

    def feed(self, text: str) -> str:
        """The part of the text that may go out now."""
        if self.is_holding:
            return ""
        text = self._pending + text
        self._pending = text
        if not self._has_begun:
            opening = text.lstrip()
            self.is_holding = opening.startswith(_ROLES)
            if self.is_holding or any(role.startswith(opening) for role in _ROLES):
                return ""
            self._has_begun = True
        first = next(self._markup.candidates(text), None)
        self.is_holding = first is not None
        end = first[0] if first else self._markup.open_end(text)
        if end < len(text):
            end = len(text[:end].rstrip())
        self._pending = text[end:]
        return text[:end]

    def flush(self) -> str:
        """What was waiting only for more text."""
        pending = "" if self.is_holding else self._pending
        self._pending = ""
        return pending


def _is_call(candidate: str) -> bool:
    return candidate.endswith((":", "="))


def _word(tag: str) -> str:
    """An opening tag up to its attributes or its end."""
    return re.split(r"[\s=>\]]", tag.replace("/", "", 1), maxsplit=1)[0] or tag


def _encloses(text: str, tag: str, end: int) -> bool:
    """Whether the tag holds data, and not the `and` of a sentence about it and its closing tag."""
    inside, closed, _ = text[end : end + 4 * _NEAR].partition(_word(tag).replace("<", "</", 1))
    if not closed or tag.startswith("</") or len(inside.split()) < 2:
        return False
    begins_a_line = not text[: end - len(tag)].rpartition("\n")[2].strip()
    return begins_a_line or _BRACKET.search(inside) is not None


def _only_names_tags(text: str, spans: Sequence[tuple[int, int]]) -> bool:
    """Whether a sentence leads up to the tags, and no data follows any of them."""
    lead = text[: spans[0][0]].strip()
    if not lead or lead.endswith((".", "!", "?", "]", "}")):
        return False
    starts = {start for start, _ in spans}
    for start, end in spans:
        following = text[end : end + _NEAR]
        is_glued = following[:1].strip() and end not in starts
        if is_glued or following.lstrip().startswith(("{", "`", '"')):
            return False
        inside, closed, _ = following.partition(_word(text[start:end]).replace("<", "</", 1))
        if closed and inside.strip() and not inside.strip()[0].islower():
            return False
    return True


def _is_announced_code(text: str, start: int) -> bool:
    """Whether a code block begins here, after words that announce a step and before none that take it back."""
    before = text[max(start - 4 * _NEAR, 0) : start]
    fence = _OPENS_FENCE.search(before)
    after = text[start:].partition("```")[2][: 4 * _NEAR]
    return fence is not None and announces(before[: fence.start()]) and not takes_back(after)


def _is_shown_call(text: str, start: int) -> bool:
    lead = text[max(start - _NEAR, 0) : start]
    is_in_a_sentence = re.search(r"\w \Z", lead) is not None
    return is_in_a_sentence or supposes(lead.strip().rpartition("\n")[2])
