"""Which tools a text is most likely about, by BM25 over their names, descriptions and parameters."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from rawgate.core.request import Tool

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[\u3040-\u9fff]|[^\W\dA-Za-z_\u3040-\u9fff]+")
_STEM = 6  # letters, so that `invoices` finds `invoice`
_READ = 4000  # characters at the end of a text, since agents put their reminders first
_NAME_WEIGHT = 3
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75


class Ranking:
    def __init__(self, tools: Sequence[Tool]) -> None:
        documents = {tool.name: Counter(_words_of(tool)) for tool in tools}
        usual = sum(words.total() for words in documents.values()) / len(documents) or 1
        self._weights: dict[str, dict[str, float]] = defaultdict(dict)
        for name, words in documents.items():
            damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * words.total() / usual)
            for word, count in words.items():
                self._weights[word][name] = count / (count + damping)
        self._size = len(documents)

    def best(self, text: str, count: int) -> list[str]:
        """Only tools that share a word with the text."""
        scores: dict[str, float] = defaultdict(float)
        for word in dict.fromkeys(stems(text[-_READ:])):
            holders = self._weights.get(word, {})
            rarity = math.log(1 + (self._size - len(holders) + 0.5) / (len(holders) + 0.5))
            for name, weight in holders.items():
                scores[name] += rarity * weight
        return sorted(scores, key=lambda name: -scores[name])[:count]


def _words_of(tool: Tool) -> list[str]:
    words = stems(tool.name) * _NAME_WEIGHT + stems(tool.description[:_READ])
    properties = tool.parameters.get("properties")
    if isinstance(properties, dict):
        for key, schema in properties.items():
            description = schema.get("description", "") if isinstance(schema, dict) else ""
            words += stems(f"{key} {description}"[:_READ])
    return words


def stems(text: str) -> list[str]:
    return [word.lower().removesuffix("s")[:_STEM] for word in _WORD.findall(text)]
