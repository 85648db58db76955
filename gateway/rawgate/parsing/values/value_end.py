"""Tags at the end of a tagged value, which may be attempts to close it."""

import re
from collections.abc import Callable, Collection

from rawgate.parsing.cursor import Unreadable
from rawgate.parsing.events import Recoveries
from rawgate.parsing.markup.forms import Pairs, Tokens, literal
from rawgate.parsing.markup.stray_tags import resembles

_LAST_TAG = re.compile(r"<(/?) ?([^<>\s/]*)[^<>\n]{0,40}>{0,2}\Z")
_PLAIN_LINE = re.compile(r"[^<\n]+")
_LONGEST_TAG = 100


class Endings:
    def __init__(self, pairs: Pairs, tail_lines: tuple[Tokens, ...], recoveries: Recoveries) -> None:
        self._pairs = pairs
        self._tail_lines = tail_lines
        self._recoveries = recoveries

    def closed_once(self, key: str, text: str, is_free_text: Callable[[str], bool]) -> str:
        """A closing tag that ends a value and closes nothing in it may be meant, unless the value is one plain line."""
        pairs = self._pairs
        opener = literal(pairs.forms[0].head[:1]).rstrip("=")
        if not pairs.closer or pairs.closer[:-1] not in text or opener in text:
            return text
        repeated = pairs.trail + pairs.closer if pairs.trail else pairs.closer + pairs.gap
        before = text.removesuffix(repeated)
        if before != text and (_PLAIN_LINE.fullmatch(before) or not is_free_text(key)):
            self._recoveries.append("repeated_marker")
            return before
        if text.endswith((pairs.closer, pairs.closer[:-1] + "/>")) and text != pairs.closer:
            raise Unreadable(f"the value of `{key}` is closed twice")
        return text

    def holds_garbled_pair(self, text: str, keys: Collection[str]) -> bool:
        """Whether a closing tag in the value is followed by something like the opening tag for one of the keys."""
        closer = self._pairs.closer
        if not keys or not closer or closer not in text:
            return False
        word = max(re.findall(r"\w+", literal(self._pairs.forms[0].head)), key=len, default="")
        if word in text.partition(closer)[0]:  # the closing tag has an opening one
            return False
        key = "|".join(map(re.escape, keys))
        return re.search(rf"{re.escape(closer)}\s*.{{0,16}}{word}.{{0,8}}(?:{key})(?!\w)", text) is not None

    def is_garbled(self, text: str) -> bool:
        """Whether the text ends in something like the closing tag."""
        tag = _last_tag(text)
        return tag is not None and bool(tag[1]) and resembles(tag[2], self._pairs.closer)

    def unclosed(self, key: str, text: str) -> str:
        """The value without whatever was written in the place of its closing tag."""
        if not text:
            raise Unreadable(f"`{key}` has no value")
        tag = _last_tag(text)
        if tag and tag[1] and any(resembles(tag[2], literal(line)) for line in self._tail_lines):
            inner = _last_tag(text[: tag.start()])
            if inner and self.is_garbled(inner[0]):
                tag = inner
        if not tag:
            self._require_no_half_closer(key, text)
            return text
        if "=" in tag[0]:  # a tag with attributes closes nothing
            return text
        before = text[: tag.start()]
        if tag[1] and tag[2] and re.search(rf"<{re.escape(tag[2])}[\s>]", before):
            return text
        value = before.removesuffix(self._pairs.trail)
        is_closer = resembles(tag[2], self._pairs.closer) or tag[2] == key or tag[0] in self._pairs.markers
        stands_alone = tag[1] and value != before and _PLAIN_LINE.fullmatch(value)
        if is_closer or stands_alone:
            self._recoveries.append("other_marker" if tag[0] in self._pairs.markers else "garbled_closer")
            return value
        if tag[1]:
            raise Unreadable(f"`{key}` is not closed, and `{tag[0]}` may be a part of its value")
        return text

    def _require_no_half_closer(self, key: str, text: str) -> None:
        rest = self._pairs.closer[1:]
        if rest and text.endswith(rest):
            raise Unreadable(f"the closing tag of `{key}` lacks its `<`")


def _last_tag(text: str) -> re.Match[str] | None:
    text = text.rstrip()
    return _LAST_TAG.search(text, max(len(text) - _LONGEST_TAG, 0))
