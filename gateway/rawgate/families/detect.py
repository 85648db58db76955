"""Recognises a model's family from the clues that its backend gives."""

import re
from collections.abc import Iterable

from rawgate.core.metadata import Metadata
from rawgate.families.spec import Family, Rule

# These share weights and often a template with a chat model, but cannot hold a conversation.
_OTHER_JOB = re.compile(r"(?i)embed|rerank")
_UNTUNED = re.compile(r"(?i)[-_:](base|pt|text)(?![a-z])")
_SIZE = re.compile(r"(?i)[-_: ](\d{1,4}(?:\.\d+)?)b(?![a-z\d])")
_NO_TEMPLATE = re.compile(r"\s*(\{\{-?\s*\.Prompt\s*-?\}\})?\s*")


def detect(metadata: Metadata, families: Iterable[Family]) -> list[Family]:
    """The families with the strongest evidence: none if the model is unknown, several if it is ambiguous."""
    scored = [
        (max((_score(rule, family, metadata) for rule in family.detect), default=0), family) for family in families
    ]
    best = max((score for score, _ in scored), default=0)
    return [family for score, family in scored if score == best > 0]


def cannot_chat(metadata: Metadata) -> bool:
    """Whether the model's names say that it is a base model, or one that embeds or ranks."""
    if any(map(_OTHER_JOB.search, metadata.names)):
        return True
    # Only the served name can say "base": the others include the model that this one was tuned from.
    return any(map(_UNTUNED.search, metadata.names[:1]))


def _score(rule: Rule, family: Family, metadata: Metadata) -> int:
    """The weight of the rule's evidence, or 0 if the rule does not hold."""
    billions = _billions(metadata)
    tokens = metadata.tokens or frozenset()
    conditions = [
        (rule.renderer, 32, (metadata.renderer or metadata.parser) in rule.renderer),
        (rule.name, 10, _named(rule.name, metadata)),
        (rule.template, 8, all(text in metadata.template for text in rule.template)),
        (rule.architecture, 2, _built_so(rule, metadata)),
        (rule.tokens, 2, tokens.issuperset(rule.tokens)),
        (rule.vocabulary_size, 2, metadata.vocabulary_size == rule.vocabulary_size),
        (rule.min_billions, 2, billions >= (rule.min_billions or 0)),
        (rule.max_billions, 2, 0 < billions <= (rule.max_billions or 0)),
        (rule.not_name, 0, not _named(rule.not_name, metadata)),
        (rule.not_template, 0, not any(text in metadata.template for text in rule.not_template)),
        (rule.not_tokens, 0, tokens.isdisjoint(rule.not_tokens)),
    ]
    given = [(weight, holds) for wanted, weight, holds in conditions if wanted]
    if not all(holds for _, holds in given) or _contradicted(rule, family, metadata):
        return 0
    score = sum(weight for weight, _ in given)
    return min(score, 1) if rule.last_resort else score


def _billions(metadata: Metadata) -> float:
    """The model's size. Where the backend gives none, a name such as `acme-2B` may; else it is 0."""
    if metadata.parameters:
        return metadata.parameters / 1e9
    for name in metadata.names:
        size = _SIZE.search(name)
        if size:
            return float(size[1])
    return 0


def _built_so(rule: Rule, metadata: Metadata) -> bool:
    """vLLM and its like show only names, which then have to stand in for the architecture."""
    if metadata.architecture or metadata.template:
        return metadata.architecture in rule.architecture
    spelled = ("[-_. ]?".join(each.replace("_", "")) for each in rule.architecture)
    return bool(rule.name) or _named(rf"(^|/)({'|'.join(spelled)})(?![a-z\d]|\.\d)", metadata)


def _named(pattern: str | None, metadata: Metadata) -> bool:
    return bool(pattern) and any(re.search(pattern or "", name, re.IGNORECASE) for name in metadata.names)


def _contradicted(rule: Rule, family: Family, metadata: Metadata) -> bool:
    """Whether the model says of itself that it is not what its weights or template suggest."""
    if rule.renderer or not (rule.architecture or rule.template):
        return False
    if metadata.renderer or cannot_chat(metadata):
        return True
    if rule.template or _NO_TEMPLATE.fullmatch(metadata.template):
        return False
    # Jinja is the model's own word. A Go template may be Ollama's rough stand-in, but it ends turns rightly.
    return "{%" in metadata.template or not any(stop in metadata.template for stop in family.stop)
