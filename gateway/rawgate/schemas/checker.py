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
from rawgate.schemas.faults import MOST_FAULTS, Cause, Fault, Judge
from rawgate.schemas.limits import SchemaError, check_cost, check_local
from rawgate.schemas.memo import TooMuchWork
from rawgate.schemas.reduce import reduce
from rawgate.schemas.rules import Rules, Validator, compiled
from rawgate.schemas.shape import Shape
from rawgate.schemas.walk import BY_NAME, Path, at, follow, paths_meant, pointer, subschemas

_CACHED_SCHEMAS = 1024
_CACHED_BYTES = 8 * 2**20
_MOST_FLAWS = 200
_UNEXPLAINED = "/: it does not fit the schema"


class Checker:
    """`flaws` lists the keywords that were not valid JSON Schema. They are left out of validation."""

    def __init__(self, source: bytes, formats: bool) -> None:
        self.schema: Json = msgspec.json.decode(source)
        self.flaws: list[str] = []
        check_local(self.schema)
        modernise(self.schema)
        self._drop_dangling_references()
        check_cost(self.schema)
        self._formats = formats
        self.validator = self._compile()  # only for `is_valid`, which remembers what it has judged; its errors do not

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.schema, self._formats)

    @cached_property
    def reduced(self) -> Json:
        return reduce(self.schema)

    @cached_property
    def shape(self) -> Shape:
        rules = self.rules
        return Shape([self.schema], lambda schema: rules.of(schema).targets)

    def finding(self, value: Any) -> str | None:
        """What is wrong with the value, in words that a model can act on."""
        if self.validator.is_valid(value):
            return None
        try:
            verdict = Judge(self.rules).verdict(self.schema, value)
        except TooMuchWork:
            return f"{_UNEXPLAINED}, and is too large to say where"
        findings = dict.fromkeys(_describe(fault, value) for fault in verdict.faults)
        return "; ".join(findings) or _UNEXPLAINED

    def faulty_paths(self, value: Any) -> set[Path]:
        """The places that `finding` names."""
        try:
            verdict = Judge(self.rules).verdict(self.schema, value)
        except TooMuchWork:
            return set()
        return {cause.path for fault in verdict.faults for cause in fault}

    def _compile(self) -> Validator:
        while len(self.flaws) <= _MOST_FLAWS:
            try:
                return compiled(self.schema, self._formats)
            except jsonschema_rs.ValidationError as error:
                self._leave_out(self._place_of(error), _short(error.message))
            except (ValueError, jsonschema_rs.ReferencingError) as error:
                raise SchemaError(f"/: {_short(str(error))}") from None
        raise SchemaError(f"it has more than {_MOST_FLAWS} faults, such as {self.flaws[0]}")

    def _place_of(self, error: jsonschema_rs.ValidationError) -> Path:
        reported = tuple(error.instance_path)
        paths = list(paths_meant(self.schema, reported))
        for path in paths:
            if at(self.schema, path) == error.instance:
                return path
        if not paths:
            raise SchemaError(f"{pointer(reported)}: {_short(error.message)}")
        return paths[0]

    def _leave_out(self, path: Path, problem: str) -> None:
        """Always towards accepting more, so that a flaw of the schema is never blamed on the model."""
        flaw = f"{pointer(path)}: {problem}"
        known = dict(subschemas(self.schema))
        depth = next((depth for depth in reversed(range(len(path))) if path[:depth] in known), None)
        if depth is None or path[depth] not in known[path[:depth]]:
            raise SchemaError(flaw)
        owner = known[path[:depth]]
        keyword = str(path[depth])
        rest = path[depth + 1 :]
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
                dangling = part.pop("$ref")
                self.flaws.append(f"{pointer((*path, '$ref'))}: {_short(dangling)} points at no schema")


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
            if key in self._checkers:
                self._checkers.move_to_end(key)
                return self._checkers[key]
        checker = Checker(*key)
        with self._lock:
            if key not in self._checkers:
                self._checkers[key] = checker
                self._size += len(key[0])
            while len(self._checkers) > _CACHED_SCHEMAS or self._size > _CACHED_BYTES:
                (source, _), _ = self._checkers.popitem(last=False)
                self._size -= len(source)
        return checker


checker_for = _Cache().get


def _describe(fault: Fault, value: Any) -> str:
    alternatives = dict.fromkeys(_describe_cause(cause, value) for cause in fault)
    return " or ".join(alternatives)[:900]


def _describe_cause(cause: Cause, value: Any) -> str:
    if isinstance(cause.reason, str):
        reasons = [cause.reason]
    else:
        errors = cause.reason.shallow.iter_errors(at(value, cause.path))
        reasons = [error.message for error in islice(errors, MOST_FAULTS)]
    return "; ".join(f"{pointer(cause.path)}: {_short(reason)}" for reason in reasons)


def _short(text: str) -> str:
    """Messages quote the whole value first and give the reason last."""
    return text if len(text) <= 300 else f"{text[:80]} ... {text[-200:]}"
