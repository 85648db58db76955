"""Reading YAML that people wrote into typed values, with errors that name the file, the line and the key."""

import codecs
import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import yaml
from msgspec import Meta, inspect

from rawgate.core import scalars
from rawgate.core.errors import ConfigError

T = TypeVar("T")
KeyPath = tuple[str | int, ...]
Types = Sequence[inspect.Type]  # all that a value may have; empty where nothing is known

# One name or pattern, or plain words. Two patterns in one string would match nothing, and so switch their rule off.
_NAME = r"^([\w*?\[\]!./:@+-]+|[^\W_]+( [^\W_]+)+)$(?!\n)"
Name = Annotated[str, Meta(pattern=_NAME)]
_ONE_EACH = "Write several as [a, b], or each on a line of its own."

_TAG = "tag:yaml.org,2002:"
_TAGS = {_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map")} | {"?"}
_HINTS = {
    r"^```": "Remove the Markdown fence.",
    r"^ *\t": "Indent with spaces, not tabs.",
    r"(^|:) *\xa0": "Replace the no-break space with a plain one.",
    r"\w:[\[{,}]": "Put a space after the colon.",
}


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    DEFAULT_SCALAR_TAG = "?"  # so that a `!!str` in the file can be told from no tag


@dataclass
class Document:
    """A value that remembers the lines of its parts."""

    path: Path
    line: int
    value: Any = None
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def line_of(self, at: KeyPath) -> int:
        return next((self.lines[at[:end]] for end in range(len(at), 0, -1) if at[:end] in self.lines), self.line)

    def mistake(self, at: KeyPath, problem: str) -> ConfigError:
        key = f"`{_dotted(at)}`: " if at else ""
        return ConfigError(f"{self.path}, line {self.line_of(at)}: {key}{problem}")

    @contextmanager
    def naming_lines(self) -> Iterator[None]:
        """Adds the line to an error that names this file and one of its keys."""
        try:
            yield
        except ConfigError as error:
            rest = str(error).removeprefix(f"{self.path}: ")
            named = re.match(r"(?:`(.*?)`:? )?(?:unknown key `(.*?)`)?", rest)
            key = ".".join(filter(None, named.groups())) if named else ""
            holding = [at for at in self.lines if at and re.match(rf"{re.escape(_dotted(at))}($|[.\[])", key)]
            if not holding:
                raise
            nearest_key = max(holding, key=lambda at: len(_dotted(at)))
            raise ConfigError(f"{self.path}, line {self.lines[nearest_key]}: {rest}") from None


def _dotted(at: KeyPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in at).removeprefix(".")


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ConfigError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None


def read_lines(path: Path) -> str:
    """The text with plain line ends, and without the byte order marks that joined files keep."""
    text = re.sub(r"\r+\n|\r", "\n", read_text(path))
    return re.sub("(?m)^\ufeff", "", text)


def read_yaml(path: Path, kind: type, untyped: Callable[[str], Any] = scalars.as_yaml) -> Document:
    """A file of one document, which is to be converted to `kind`."""
    found = yaml_documents(read_lines(path), path, (kind,), untyped)
    if len(found) > 1:
        raise found[1].mistake((), "a second document begins here. Remove the `---` before it.")
    return found[0] if found else Document(path, 1)


def yaml_documents(text: str, path: Path, kinds: tuple[type, ...], untyped: Callable[[str], Any]) -> list[Document]:
    """Those that are not empty. Each is one of `kinds`; `untyped` reads a value of which they say nothing."""
    found = []
    try:
        for node in yaml.compose_all(text, _Loader):
            document = Document(path, node.start_mark.line + 1)
            document.value = _Reader(text, document, untyped).value(node, (), _types_of(kinds))
            found.append(document)
    except yaml.MarkedYAMLError as error:
        mark, opening = error.problem_mark, error.context_mark
        context = f" ({error.context}, from line {opening.line + 1})" if opening and error.context else ""
        line = mark.line + 1 if mark else 1
        problem = f"not valid YAML: {error.problem}{context}.{syntax_hint(text, line)}"
        raise Document(path, line).mistake((), problem) from None
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        raise Document(path, line).mistake((), f"not valid YAML: {error.reason}.") from None
    except RecursionError:
        raise ConfigError(f"{path}: a value contains itself, or is nested too deeply.") from None
    return [document for document in found if document.value is not None]


@dataclass
class _Reader:
    """Turns YAML's nodes into JSON values, and refuses the slips that YAML would give another meaning."""

    text: str
    document: Document
    untyped: Callable[[str], Any]

    def value(self, node: yaml.Node, at: KeyPath, types: Types) -> Any:
        self.document.lines.setdefault(at, node.start_mark.line + 1)
        if node.tag not in _TAGS:
            raise self.document.mistake(at, "YAML takes a word that starts with `!` for a tag. Put it in quotes.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, at, types)
        if isinstance(node, yaml.SequenceNode):
            return self._list(node, at, types)
        if _is_text(node):
            return node.value
        if not node.value and self.text[node.start_mark.index : node.end_mark.index].startswith("&"):
            raise self.document.mistake(at, "YAML takes a word that starts with `&` for an anchor. Put it in quotes.")
        return self._unquoted(node.value, at, types)

    def _unquoted(self, text: str, at: KeyPath, types: Types) -> Any:
        if " " in text and any(getattr(each, "pattern", None) == _NAME for each in types):
            raise self.document.mistake(at, f"expected one name or pattern. {_ONE_EACH} Quote a name with spaces.")
        try:
            if types and not any(isinstance(each, inspect.AnyType) for each in types):
                return scalars.typed(text, types)
            return self.untyped(text)
        except ValueError as error:
            raise self.document.mistake(at, str(error)) from None

    def _list(self, node: yaml.SequenceNode, at: KeyPath, types: Types) -> list[Any]:
        inner = _item_types(types)
        values = [self.value(item, (*at, index), inner) for index, item in enumerate(node.value)]
        if _has(inner, inspect.StrType) and not _has(types, inspect.StrType):
            for index, item in enumerate(node.value):
                if _is_unquoted(item) and re.fullmatch(r"\S+((, |; | - )\S+)+", item.value):
                    raise self.document.mistake((*at, index), f"this is one item. {_ONE_EACH} Or put it in quotes.")
        return values

    def _mapping(self, node: yaml.MappingNode, at: KeyPath, types: Types) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            inner = self._key(key, at)
            if key.value in own:
                raise self.document.mistake(inner, "is given twice.")
            if key.value == "<<":
                merged = self._merged(item, inner, types) | merged
                continue
            if node.flow_style and self._lacks_colon(key, item) and not _names_entry(key.value, types):
                problem = (
                    "a key in these braces has no value. Put a space after each colon, write numbers as 32768 or 0.7, "
                    "and put text that holds a comma in quotes."
                )
                raise Document(self.document.path, key.start_mark.line + 1).mistake(at, problem)
            own[key.value] = self.value(item, inner, _value_types(types, key.value))
        return merged | own

    def _key(self, key: yaml.Node, at: KeyPath) -> KeyPath:
        if not isinstance(key, yaml.ScalarNode) or key.tag not in _TAGS:
            raise self.document.mistake(at, "a key must be text. Put text that starts with `{`, `[` or `!` in quotes.")
        inner = (*at, key.value)
        self.document.lines[inner] = key.start_mark.line + 1
        return inner

    def _merged(self, node: yaml.Node, at: KeyPath, types: Types) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for base in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if not isinstance(base, yaml.MappingNode):
                raise self.document.mistake(at, "only a mapping can be merged.")
            merged = self._mapping(base, at, types) | merged
        return merged

    def _lacks_colon(self, key: yaml.Node, value: yaml.Node) -> bool:
        """YAML reads `{context:32768}` and the end of `{context: 32,768}` as keys with empty values."""
        is_empty = value.start_mark.index == value.end_mark.index
        return is_empty and ":" not in self.text[key.end_mark.index : value.end_mark.index]


def _is_text(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and (bool(node.style) or node.tag == f"{_TAG}str")


def _is_unquoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not _is_text(node)


@cache
def _types_of(kinds: tuple[type, ...]) -> Types:
    return _choices(inspect.multi_type_info(kinds))


def _choices(types: Iterable[inspect.Type]) -> Types:
    return [choice for each in types for choice in getattr(each, "types", (each,))]


def _item_types(types: Types) -> Types:
    return _choices(each.item_type for each in types if isinstance(each, inspect.CollectionType))


def _value_types(types: Types, key: str) -> Types:
    fields = [field.type for each in types for field in getattr(each, "fields", ()) if field.encode_name == key]
    return _choices([*fields, *(each.value_type for each in types if isinstance(each, inspect.DictType))])


def _has(types: Types, kind: type[inspect.Type]) -> bool:
    return any(isinstance(each, kind) for each in types)


def _names_entry(key: str, types: Types) -> bool:
    """Such a name may stand alone, as in `models: {qwen3:8b, phi4}`. One of the entry's own keys has slipped out."""
    entry = _value_types(types, "")
    return _has(entry, inspect.StructType) and not key.isdigit() and not _value_types(entry, key.partition(":")[0])


def syntax_hint(text: str, line: int) -> str:
    """For slips that cannot be seen, or that a parser's message does not name."""
    lines = text.split("\n")[:line]
    near = "\n".join(lines[-2:])
    for sign, hint in _HINTS.items():
        if re.search(sign, near, re.MULTILINE):
            return f" {hint}"
    # A no-break space turns a key into text, which may only fail many lines later.
    for number in range(len(lines), 0, -1):
        if re.match(r"[ -]*[\w$-]+:\xa0", lines[number - 1]):
            return f" Replace the no-break space on line {number} with a plain one."
    return ""


def convert(data: Any, kind: type[T], source: object, at: str = "") -> T:
    """Give `data` its type. `source` is the file and `at` the key under which it stands."""
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, tail = str(error).partition(" - at `")
        inner = tail.removeprefix("key` in `").removeprefix("$").removesuffix("`")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
            valid = [field.encode_name for field in getattr(_type_at(kind, inner), "fields", ())]
            problem = f"unknown key `{unknown[1]}`. {nearest(unknown[1], valid)}"
        elif wrong := re.fullmatch(r"Invalid enum value '?(.*?)'?", problem):
            valid = [str(value) for value in getattr(_type_at(kind, inner), "values", ())]
            problem = f"unknown value `{wrong[1]}`. {nearest(wrong[1], valid)}"
        elif problem.endswith(repr(_NAME)):
            problem = f"expected one name or pattern. {_ONE_EACH} Write `?` for a space or another sign in a pattern."
        key = (at + inner).lstrip(".")
        raise ConfigError(f"{source}: {f'`{key}`: ' if key else ''}{problem}") from None


def nearest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the closest valid word, or else all of them."""
    valid = list(valid)
    if close := difflib.get_close_matches(word, valid, 1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(valid)}." if valid else ""


def _type_at(kind: type, path: str) -> inspect.Type:
    current = inspect.type_info(kind)
    for name in re.findall(r"\.(\w+)|\[[^]]*\]", path):
        if name:
            current = next((f.type for f in getattr(current, "fields", ()) if f.encode_name == name), current)
        else:
            current = getattr(current, "item_type", None) or getattr(current, "value_type", current)
        if isinstance(current, inspect.UnionType):
            current = next((t for t in current.types if hasattr(t, "fields")), current.types[0])
    return current
