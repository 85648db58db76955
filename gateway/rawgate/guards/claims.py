"""Finds the files, addresses and codes that an answer names, although they appear nowhere before it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rawgate.core import jsontext
from rawgate.core.request import Message, Tool
from rawgate.guards.phrases import sentences, supposes

_EXTENSIONS = "txt|md|html?|pdf|csv|tsv|json|ya?ml|xml|docx?|xlsx?|pptx?|zip|gz|tar|png|jpe?g|svg|log|py|sql|ics|mp[34]"
_NAMED = re.compile(
    r"(?P<address>https?://[^\s<>\"'`)\]*]*[\w/]|(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)"
    rf"|(?<![\w./\\-])(?P<file>[\w./\\~:-]{{0,200}}\w\.(?:{_EXTENSIONS})|(?:~|\.\.?)?(?:/[\w.-]*\w){{2,}})(?![\w/])"
    r"|(?<![\w./-])(?P<code>(?=[A-Z_-]{0,12}\d)(?=(?:[A-Z_-]{0,12}\d){4})[A-Z][A-Z\d_-]{5,40}|#\d{5,20})(?![\w/])"
    r"|(?i:\b(?:id|number|code|reference)(?: is)?[:*# ]{1,6})(?P<labelled>(?=[a-zA-Z_-]{0,12}\d)[\w-]{5,40})"
)
_CODE_BLOCK = re.compile(r"(?s)```.*?(?:```|\Z)")
_SUGGESTION = re.compile(r"(?i)\b(?:you (?:can|may|might|should)|should|suggest|recommend|try|such as|fail\w*|error)\b")
_OFFER = re.compile(r"(?i)\b(?:I (?:can|could) ?(?=:|also|give|help)|if you(?: want|['’]d like| like)|next steps?)")
_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)])\s")
_MOST_NAMES = 64  # each is searched for in the whole conversation


@dataclass(frozen=True, slots=True)
class Unsupported:
    kind: str  # `file`, `address` or `code`
    name: str


def unsupported(answer: str, messages: tuple[Message, ...], tools: tuple[Tool, ...]) -> list[Unsupported]:
    """A sentence that reports a failure, asks or suggests claims nothing, and neither does a block of code."""
    named = list(dict.fromkeys(_claimed(answer)))[:_MOST_NAMES]
    if not named:
        return []
    known = "\n".join(_texts(messages, tools)).lower().replace("\\/", "/")
    return [each for each in named if _core(each) not in known]


def _claimed(answer: str) -> Iterator[Unsupported]:
    for sentence in sentences("\n".join(_without_offers(_CODE_BLOCK.sub("\n", answer)))):
        found = list(_NAMED.finditer(sentence))
        words = _NAMED.sub(" ", sentence) if found else ""
        if supposes(words) or _SUGGESTION.search(words):
            continue
        for each in found:
            kind = each.lastgroup or ""
            yield Unsupported("code" if kind == "labelled" else kind, each[kind])


def _without_offers(answer: str) -> Iterator[str]:
    """Its lines, without the items under one such as "If you want, I can:"."""
    offer_depth = None
    for line in filter(str.strip, answer.splitlines()):
        depth = len(line) - len(line.lstrip()) + bool(_ITEM.match(line))
        if offer_depth is not None and depth > offer_depth:
            continue
        last = sentences(line)[-1]
        is_offer = last.rstrip("*").endswith(":") and _OFFER.search(last)
        offer_depth = depth if is_offer else None
        yield line


def _core(named: Unsupported) -> str:
    """The part that must have appeared. A model may rightly join a folder and a file's name, or add a scheme."""
    name = named.name.lower()
    if named.kind == "file":
        return re.split(r"[/\\]", name)[-1]
    return re.sub(r"\A(?:https?://(?:www\.)?|#)", "", name).rstrip("/")


def _texts(messages: tuple[Message, ...], tools: tuple[Tool, ...]) -> Iterator[str]:
    yield jsontext.encode(tools).decode()
    for message in messages:
        yield message.text
        if message.calls:
            yield jsontext.encode(message.calls).decode()
