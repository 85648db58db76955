"""Signs in a model's words that it asks, declines, only supposes, or is about to act.

A question mark counts in any language, and the words are English. A sign that is missed never makes a call of text.
"""

import re

_QUESTION = r"(?<!<)[?？؟](?![\w=>])"  # not that of a URL or of `<?xml ?>`
_NEGATION = r"\b(?:not|never|cannot|unable|unfortunately|sorry|no such)\b|n['’]t\b"
_DECLINING = re.compile(rf"(?i){_QUESTION}|{_NEGATION}|\bplease (?:tell|give|provide|specify|confirm)\b")
_SUPPOSING = re.compile(rf"(?i){_QUESTION}|{_NEGATION}|\b(?:would|could|example|e\.g|hypothetical\w*|looks? like)\b")
_INTENDING = re.compile(
    r"(?i)\b(?:(?:I|we)(?:['’]ll| will| can| need to| must|(?: am|['’]m) going to)|let(?: me|['’]s))\b"
)
_SHOWING = re.compile(r"(?i)\b(?:show you|illustrate|demonstrate|explain|syntax|format|like (?:this|so))\b")
_CONDITION = re.compile(r"(?i)\A(?:if|in case) (?!(?:I|we|you)\b)[^,]*,")
_SENTENCE_END = re.compile(r"(?<=[.!?。！？])\s+|\n+")


def declines(text: str) -> bool:
    """Whether the text asks a question, or says that something is not done."""
    return _DECLINING.search(text) is not None


def only_declines(text: str) -> bool:
    return all(map(declines, sentences(text)))


def supposes(text: str) -> bool:
    """Whether the text asks, denies, or brings in an example."""
    return _SUPPOSING.search(text) is not None


def takes_back(after: str) -> bool:
    """Whether the sentence after a call asks or declines. "If that does not work, ..." only plans ahead."""
    return declines(_CONDITION.sub("", sentences(after)[0]))


def announces(before: str) -> bool:
    """Whether the last sentence says that the model acts now, as "I will look it up" does."""
    last = sentences(before)[-1]
    return _INTENDING.search(last) is not None and not supposes(last) and not _SHOWING.search(last)


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text.strip())
