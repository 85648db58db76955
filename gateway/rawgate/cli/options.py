"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rawgate.core.errors import ConfigError

if TYPE_CHECKING:
    from rawgate.config import Config
    from rawgate.families.library import Library
    from rawgate.families.spec import Family

DEFAULT_FOLDER = Path("families")

Dirs = Annotated[
    list[Path] | None,
    typer.Option("--dir", metavar="FOLDER", help="A folder of families. By default the config's, else ./families."),
]
ConfigFile = Annotated[Path | None, typer.Option(metavar="FILE", envvar="RAWGATE_CONFIG", help="A YAML config.")]


def load_settings(config: Path | None, dirs: list[Path] | None, backend: str | None = None) -> "Config":
    from msgspec import structs

    from rawgate.config import load

    settings = load(config, backend=backend)
    folders = [*map(Path, settings.family_dirs), *(dirs or ())]
    if not folders and config is None and DEFAULT_FOLDER.is_dir():
        folders = [DEFAULT_FOLDER]
    return structs.replace(settings, family_dirs=tuple(dict.fromkeys(str(each.absolute()) for each in folders)))


def open_library(settings: "Config") -> "Library":
    from rawgate.families.library import Library

    return Library([Path(folder) for folder in settings.family_dirs])


def find_family(library: "Library", name: str) -> "Family":
    from rawgate.core.documents import nearest

    if name not in library:
        raise ConfigError(f"No family is named `{name}`. {nearest(name, library)}")
    return library[name]


def sendable_key(given: str | None) -> str:
    key = (given or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("--api-key: it holds a character that cannot be sent in a header.")
    return key
