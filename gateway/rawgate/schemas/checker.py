"""A caller's schema, compiled. It is the guarantee; a backend's grammar only saves retries."""

import threading
from collections import OrderedDict
from functools import cached_property
from itertools import islice
from typing import Any

import jsonschema_rs
import msgspec

from rawgate.core.request import Json
from rawgate.schemas.dialects import modernise
from rawgate.schemas.limits import SchemaError, check_cost, check_local
from rawgate.schemas.reduce import reduce
from rawgate.schemas.walk import BY_NAME, Path, at, follow, pointer, subschemas

_CACHED_SCHEMAS, _CACHED_BYTES = 1024, 8 * 2**20
_MOST_FLAWS = 200
_MOST_FINDINGS = 5
_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)


class Checker:
    """`flaws` lists the keywords that were not valid JSON Schema. They are left out of validation."""

    def __init__(self, source: bytes, formats: bool) -> None:
        self.schema: Json = msgspec.json.decode(source)
        self.flaws: list[str] = []
        check_local(self.schema)
        modernise(self.schema)
        self._drop_dangling_references()
        check_cost(self.schema)
        self.validator = self._compile(formats)

    @cached_property
    def reduced(self) -> Json:
        return reduce(self.schema)

    def finding(self, value: Any) -> str | None:
        """What is wrong with the value, in words that a model can act on."""
        if self.validator.is_valid(value):
            return None
        errors = islice(self.validator.iter_errors(value), _MOST_FINDINGS)
        return "; ".join(_describe(error) for error in errors)

    def _compile(self, formats: bool) -> jsonschema_rs.Draft202012Validator:
        while len(self.flaws) <= _MOST_FLAWS:
            try:
                return jsonschema_rs.Draft202012Validator(
                    self.schema, offline=True, validate_formats=formats, pattern_options=_PATTERNS
                )
            except jsonschema_rs.ValidationError as error:
                self._leave_out(tuple(error.instance_path), _short(error.message))
            except (ValueError, jsonschema_rs.ReferencingError) as error:
                raise SchemaError(f"/: {_short(str(error))}") from None
        raise SchemaError(f"it has more than {_MOST_FLAWS} faults, such as {self.flaws[0]}")

    def _leave_out(self, path: Path, problem: str) -> None:
        """Always towards accepting more, so that a flaw of the schema is never blamed on the model."""
        flaw = f"{pointer(path)}: {problem}"
        known = dict(subschemas(self.schema))
        depth = next((depth for depth in reversed(range(len(path))) if path[:depth] in known), None)
        if depth is None or path[depth] not in known[path[:depth]]:
            raise SchemaError(flaw)
        owner, keyword, rest = known[path[:depth]], str(path[depth]), path[depth + 1 :]
        if keyword in BY_NAME - {"patternProperties"} and rest and at(self.schema, path) is not True:
            owner[keyword][rest[0]] = True
        else:
            del owner[keyword]
            if keyword in ("properties", "patternProperties"):
                owner.pop("additionalProperties", None)
        self.flaws.append(flaw)

    def _drop_dangling_references(self) -> None:
        parts = list(subschemas(self.schema))
        anchors = {f"#{part[key]}" for _, part in parts for key in ("$anchor", "$dynamicAnchor") if key in part}
        roots = [self.schema, *(part for _, part in parts if "$id" in part)]
        for path, part in parts:
            reference = part.get("$ref")
            is_pointer = isinstance(reference, str) and reference.startswith("#") and reference not in anchors
            if is_pointer and not any(isinstance(follow(root, reference), dict | bool) for root in roots):
                self.flaws.append(f"{pointer((*path, '$ref'))}: {_short(part.pop('$ref'))} points at no schema")


class _Cache:
    """Agents send the same tools with every request."""

    def __init__(self) -> None:
        self._checkers: OrderedDict[tuple[bytes, bool], Checker] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()  # large requests come from other threads

    def get(self, schema: Json, *, formats: bool) -> Checker:
        """`formats` makes `format` a rule instead of a note. Raises SchemaError."""
        key = msgspec.json.encode(schema), formats
        with self._lock:
            if checker := self._checkers.get(key):
                self._checkers.move_to_end(key)
                return checker
        checker = Checker(*key)
        with self._lock:
            if self._checkers.setdefault(key, checker) is checker:
                self._size += len(key[0])
            while len(self._checkers) > _CACHED_SCHEMAS or self._size > _CACHED_BYTES:
                self._size -= len(self._checkers.popitem(last=False)[0][0])
        return checker


checker_for = _Cache().get


def _describe(error: jsonschema_rs.ValidationError) -> str:
    # A union's own message says only that nothing fits. Its branches say why.
    branches = getattr(error.kind, "context", None) or ()
    reasons = " or ".join(_describe(branch[0]) for branch in branches[:3] if branch)
    return reasons[:900] or f"{pointer(tuple(error.instance_path))}: {_short(error.message)}"


def _short(text: str) -> str:
    """Messages quote the whole value first and give the reason last."""
    return text if len(text) <= 300 else f"{text[:80]} ... {text[-200:]}"
