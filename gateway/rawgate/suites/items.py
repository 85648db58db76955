"""Scores an answer that is a list, such as extracted facts, by its items."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rawgate.core.patterns import fits
from rawgate.suites.matching import largest_matching
from rawgate.suites.task import Items


@dataclass(frozen=True)
class ItemScore:
    precision: float  # the share of the answer's items that were wanted, each once
    recall: float  # the share of the wanted items that are there
    missing: list[Any]  # patterns
    duplicates: list[Any]
    unwanted: list[Any]


def list_in(answer: Any, path: str) -> list[Any] | None:
    """The list under these dotted keys. With none, the answer itself, or the only list among its members."""
    for key in filter(None, path.split(".")):
        answer = answer.get(key) if isinstance(answer, dict) else None
    if isinstance(answer, dict) and not path:
        lists = [member for member in answer.values() if isinstance(member, list)]
        return lists[0] if len(lists) == 1 else None
    return answer if isinstance(answer, list) else None


def score(items: Items, found: list[Any]) -> ItemScore:
    """One item may mention two wanted things. A further item that adds nothing to the others is a duplicate."""
    wanted = [{"$mentions": pattern} if isinstance(pattern, str) else pattern for pattern in items.wanted]
    distinct: list[Any] = []
    duplicates: list[Any] = []
    for item in found:
        (duplicates if item in distinct else distinct).append(item)
    paired = largest_matching(wanted, distinct, fits)
    unwanted: list[Any] = []
    for item in _unpaired(distinct, paired):
        is_wanted = any(fits(pattern, item) for pattern in wanted)
        (duplicates if is_wanted else unwanted).append(item)
    is_found = [any(fits(pattern, item) for item in distinct) for pattern in wanted]
    missing = [pattern for pattern, is_there in zip(items.wanted, is_found, strict=True) if not is_there]
    precision = len(paired) / len(found) if found else float(not wanted)
    recall = sum(is_found) / len(wanted) if wanted else 1.0
    return ItemScore(precision, recall, missing, duplicates, unwanted)


def _unpaired(items: list[Any], paired: dict[int, int]) -> Iterator[Any]:
    return (item for index, item in enumerate(items) if index not in paired)
