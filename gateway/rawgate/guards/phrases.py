"""Signs in a model's words that it asks, declines or only supposes.

A question mark counts in any language, and the words are English. A sign that is missed never makes a call of text.
"""

import re

_QUESTION = r"[?？؟](?![\w=])"
_NEGATION = r"\b(?:not|never|cannot|unable|unfortunately|sorry|no such)\b|n['’]t\b"
_DECLINING = re.compile(rf"(?i){_QUESTION}|{_NEGATION}|\bplease (?:tell|give|provide|specify|confirm)\b")
_SUPPOSING = re.compile(rf"(?i){_QUESTION}|{_NEGATION}|\b(?:would|could|example|e\.g|hypothetical\w*|looks? like)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?。！？])\s+|\n+")


def declines(text: str) -> bool:
    """Whether the text asks a question, or says that something is not done."""
    return _DECLINING.search(text) is not None


def only_declines(text: str) -> bool:
    return all(map(declines, sentences(text)))


def supposes(text: str) -> bool:
    """Whether the text asks, denies, or brings in an example."""
    return _SUPPOSING.search(text) is not None


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text.strip())
