"""A coding agent as its file in agents/ describes it, and that description filled in for one run."""

import json
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from msgspec import Struct, field

from rawgate.core.documents import convert, nearest, read_yaml
from rawgate.core.errors import ConfigError

_FOLDER = Path(__file__).parent / "agents"


class Agent(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    title: str
    program: str
    install: str  # the command that installs it
    aliases: tuple[str, ...] = ()
    least_window: int
    needs_tools: bool = True
    arguments: tuple[Any, ...] = ()
    environment: dict[str, Any] = field(default_factory=dict)
    hides: tuple[str, ...] = ()  # an administrator's settings, whose place these would take
    files: dict[str, Any] = field(default_factory=dict)  # by their names in $folder


@dataclass(frozen=True, slots=True)
class Setup:
    command: list[str]
    environment: dict[str, str]
    files: dict[str, str]


def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def find(name: str) -> Agent:
    for known in names():
        path = _FOLDER / f"{known}.yaml"
        agent = convert(read_yaml(path, Agent).value, Agent, path)
        if name.lower() in (known, *agent.aliases):
            return agent
    raise ConfigError(f"No agent is named `{name}`. {nearest(name, names())}")


def set_up(agent: Agent, values: dict[str, Any]) -> Setup:
    return Setup(
        command=[agent.program, *(_text(argument, values) for argument in agent.arguments)],
        environment={name: _text(value, values) for name, value in agent.environment.items()},
        files={name: _text(content, values, indent=2) for name, content in agent.files.items()},
    )


def _text(template: Any, values: dict[str, Any], indent: int | None = None) -> str:
    """Structures are filled in first and written as JSON afterwards, so that no value can break out of its string."""
    filled = _fill(template, values)
    if isinstance(filled, str):
        return filled
    return json.dumps(filled, indent=indent)


def _fill(template: Any, values: dict[str, Any]) -> Any:
    if isinstance(template, dict):
        return {_fill(key, values): _fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_fill(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if template.startswith("$") and template[1:] in values:
        return values[template[1:]]  # alone, a value keeps its type
    return Template(template).substitute(values)
