"""Writes a set-up as a shell script, for `--print`."""

import re
import shlex
from collections.abc import Sequence

from rawgate.commands.launch.agent import Setup

# These stand in for values that the script finds when it runs. So it holds no key, and suits any user.
KEY = "__RAWGATE_KEY__"
FOLDER = "__RAWGATE_FOLDER__"
_EXPANSIONS = {KEY: '"${RAWGATE_API_KEY:-unused}"', FOLDER: '"$folder"'}


def write(setup: Setup, arguments: Sequence[str], remark: str, hidden: Sequence[str]) -> str:
    lines = ["#!/bin/sh", f"# {remark}", "set -e"]
    if setup.files:
        lines.append(f'folder="${{XDG_CACHE_HOME:-$HOME/.cache}}/rawgate/agents/{setup.command[0]}"')
        lines.append('mkdir -p "$folder"')
        lines.append('chmod 700 "$folder"')
    for name, content in setup.files.items():
        lines.append(f"printf '%s\\n' {_word(content)} > \"$folder/{name}\"")
    for name, value in setup.environment.items():
        lines.append(f"export {name}={_word(value)}")
    for name in hidden:
        if name.isidentifier() and name not in setup.environment:  # a shell can unset no other name
            lines.append(f"unset {name}")
    words = [*map(_word, setup.command), *map(shlex.quote, arguments)]
    lines.append(f'exec {" ".join(words)} "$@"')
    return "\n".join(lines)


def _word(text: str) -> str:
    pieces = re.split(f"({KEY}|{FOLDER})", text)
    return "".join(_EXPANSIONS.get(piece) or shlex.quote(piece) for piece in pieces if piece) or "''"
