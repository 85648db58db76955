"""Reads the chat templates and their tokens from a GGUF file's header. The weights are never touched."""

import mmap
import struct
from pathlib import Path

from rawgate.core.errors import ConfigError

MAGIC = b"GGUF"
_STRING, _ARRAY = 8, 9
_SIZES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_TEMPLATE = "tokenizer.chat_template"
_TOKEN_IDS = {
    f"tokenizer.ggml.{theirs}_token_id": f"{ours}_token"
    for theirs, ours in {"bos": "bos", "eos": "eos", "unknown": "unk", "padding": "pad"}.items()
}


def read_gguf(path: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The templates by name, and the special tokens by the names of their template variables."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return _Header(data).read()
        except (struct.error, OverflowError):
            raise ConfigError(f"{path}: the GGUF file ends inside its metadata. Is its download complete?") from None
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{path}: not a readable GGUF file: {error}.") from None


class _Header:
    """The `gguf` package takes seconds over a large vocabulary, because it builds an array for every token."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._at = data, len(MAGIC)
        self._order = ">" if data[4:6] == b"\0\0" else "<"  # the version is small, which shows the byte order

    def read(self) -> tuple[dict[str, str], dict[str, str]]:
        if (version := self._number("I")) not in (2, 3):
            raise ValueError(f"its version is {version}, and rawgate reads 2 and 3")
        self._number("Q")  # tensors
        templates, ids, vocabulary = {}, {}, None
        for _ in range(self._number("Q")):
            key, kind = self._string(), self._number("I")
            if kind == _STRING and (key == _TEMPLATE or key.startswith(f"{_TEMPLATE}.")):
                templates[key[len(_TEMPLATE) + 1 :] or "default"] = self._string()
            elif key in _TOKEN_IDS and kind in (4, 5):
                ids[_TOKEN_IDS[key]] = self._number("I")
            else:
                vocabulary = self._at if key == "tokenizer.ggml.tokens" and kind == _ARRAY else vocabulary
                self._skip(kind, 1)
        return templates, {name: self._token(vocabulary, index) for name, index in ids.items() if vocabulary}

    def _token(self, vocabulary: int, index: int) -> str:
        self._at = vocabulary
        if self._number("I") != _STRING or index >= self._number("Q"):
            return ""
        self._skip(_STRING, index)
        return self._string()

    def _number(self, code: str) -> int:
        value: int = struct.unpack_from(self._order + code, self._data, self._at)[0]
        self._advance(struct.calcsize(code))
        return value

    def _string(self) -> str:
        size = self._number("Q")
        self._advance(size)
        return self._data[self._at - size : self._at].decode()

    def _skip(self, kind: int, count: int) -> None:
        if kind in _SIZES:
            self._advance(_SIZES[kind] * count)
        elif kind == _STRING:
            length, data, at = struct.Struct(self._order + "Q").unpack_from, self._data, self._at
            for _ in range(count):
                at += 8 + length(data, at)[0]
            self._advance(at - self._at)
        elif kind == _ARRAY:
            for _ in range(count):
                self._skip(self._number("I"), self._number("Q"))
        else:
            raise ValueError(f"its metadata has a value of the unknown type {kind}")

    def _advance(self, size: int) -> None:
        self._at += size
        if self._at > len(self._data):
            raise struct.error
