"""Keeps the config's secrets from the agent."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from rawgate.config import Config
from rawgate.core.documents import read_text
from rawgate.core.errors import ConfigError

# No program runs well without these, and a config names them only for its paths.
_ESSENTIAL = {"HOME", "LOGNAME", "PATH", "PWD", "SHELL", "TMPDIR", "USER"}
_DISTINCT = 8  # characters; a shorter secret may be part of any word by chance


@dataclass(frozen=True, slots=True)
class Secrets:
    variables: frozenset[str]  # those that the config refers to
    values: frozenset[str]

    def hidden_variables(self) -> list[str]:
        """The names in our own environment that the agent must not get."""
        hidden = set(self.variables & os.environ.keys())
        for secret in self.values:
            hidden.update(name for name, text in os.environ.items() if _holds(text, secret))
        return sorted(hidden - _ESSENTIAL)

    def check_arguments(self, arguments: Sequence[str], own_key: str) -> None:
        """A secret that is a plain word, such as the stand-in key `ollama`, may occur in any prompt."""
        others = [secret for secret in self.values - {own_key} if not _is_word(secret)]
        for number, argument in enumerate(arguments, 1):
            if any(_holds(argument, secret) for secret in others):
                raise ConfigError(f"Argument {number} after -- holds a secret of the config. The agent may not get it.")


def secrets_of(config: Config, path: Path | None) -> Secrets:
    values = [key if isinstance(key, str) else key.key for key in config.api_keys]
    values += [backend.api_key.strip() for backend in config.backends.values() if backend.api_key]
    if config.traces:
        values += [header.split()[-1] for header in config.traces.headers.values()]  # without a scheme such as Bearer
    if config.approval_webhook:
        values += _url_secrets(config.approval_webhook)
    variables = re.findall(r"\$\{(\w+)\}", read_text(path)) if path else []
    return Secrets(frozenset(variables), frozenset(values))


def _url_secrets(url: str) -> list[str]:
    """The URL, and each part of it that may be a token."""
    parts = urlsplit(url)
    pieces = re.split("[/&=]", f"{parts.username or ''}/{parts.password or ''}/{parts.path}/{parts.query}")
    return [url, *(piece for piece in pieces if len(piece) >= _DISTINCT and not _is_word(piece))]


def _is_word(secret: str) -> bool:
    return len(secret) < 4 or bool(re.fullmatch("[A-Z]?[a-z]{,11}|[A-Z]{,12}", secret))


def _holds(text: str, secret: str) -> bool:
    if len(secret) >= _DISTINCT:
        return secret in text
    return bool(re.search(rf"(?<![\w.-]){re.escape(secret)}(?![\w.-])", text))
