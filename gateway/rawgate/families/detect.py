"""Recognises a model's family from the clues that its backend gives."""

import re
from collections.abc import Callable, Iterable

from rawgate.core.clues import Clues
from rawgate.families.spec import Family, Rule


def detect(clues: Clues, families: Iterable[Family]) -> list[Family]:
    """The families with the strongest evidence: none if the model is unknown, several if it is ambiguous."""
    scored = [(max((_score(rule, clues) for rule in family.detect), default=0), family) for family in families]
    best = max((score for score, _ in scored), default=0)
    return [family for score, family in scored if score == best > 0]


def _score(rule: Rule, clues: Clues) -> int:
    """The weight of the rule's evidence, or 0 if any condition fails."""
    billions = (clues.parameters or 0) / 1e9
    conditions: list[tuple[object, int, Callable[[], bool]]] = [
        (rule.renderer, 16, lambda: clues.renderer in rule.renderer or clues.parser in rule.renderer),
        (rule.template, 3 + len(rule.template), lambda: all(text in clues.template for text in rule.template)),
        (rule.name, 6, lambda: any(re.search(rule.name or "", name, re.IGNORECASE) for name in clues.names)),
        (rule.architecture, 4, lambda: clues.architecture in rule.architecture),
        (rule.tokens, 2, lambda: set(rule.tokens) <= (clues.tokens or set())),
        (rule.vocabulary_size, 4, lambda: clues.vocabulary_size == rule.vocabulary_size),
        (rule.min_billions, 1, lambda: billions >= (rule.min_billions or 0)),
        (rule.max_billions, 1, lambda: 0 < billions <= (rule.max_billions or 0)),
    ]
    given = [(weight, holds) for wanted, weight, holds in conditions if wanted]
    return sum(weight for weight, _ in given) if all(holds() for _, holds in given) else 0
