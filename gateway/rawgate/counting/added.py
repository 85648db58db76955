"""The tokens that a `tokenizer.json` matches in a text before it splits the rest."""

import re
from pathlib import Path

import msgspec

_BARRED = re.compile(r"<[|｜].+[|｜]>")


class AddedToken(msgspec.Struct):
    content: str
    special: bool = False
    normalized: bool = False
    lstrip: bool = False
    single_word: bool = False

    @property
    def is_control(self) -> bool:
        """Some files leave `special` off for tokens such as `<|fim_prefix|>`."""
        return self.special or bool(_BARRED.fullmatch(self.content))

    @property
    def depends_on_text_before(self) -> bool:
        return self.normalized or self.lstrip or self.single_word


class _File(msgspec.Struct):
    added_tokens: list[AddedToken] = []


def read_added_tokens(path: Path) -> list[AddedToken]:
    """Raises OSError or ValueError."""
    return [token for token in msgspec.json.decode(path.read_bytes(), type=_File).added_tokens if token.content]
