"""Finds and loads family specs: the built-in ones, then those in a user's folders."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rawgate.core.documents import convert, nearest, read_yaml
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json
from rawgate.families.spec import Family


def data_folder(name: str) -> Path:
    """`parsers` or `templates`: inside the package in a wheel, at the root in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent.parent / name


class Library(Mapping[str, Family]):
    """Families by name. A user's spec replaces a built-in one of the same name, and may extend it."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self._files: dict[str, list[Path]] = {}
        for folder in (data_folder("parsers"), *folders):
            if not folder.is_dir():
                raise ConfigError(f"{folder}: the family folder does not exist.")
            for path in sorted([*folder.glob("*.yaml"), *folder.glob("*.yml")]):
                if not path.stem.endswith(".cases"):
                    self._files.setdefault(path.stem, []).append(path)
        self._families = {
            name: convert(self._resolve(paths[-1], ()) | {"name": name}, Family, paths[-1])
            for name, paths in sorted(self._files.items())
        }

    def __getitem__(self, name: str) -> Family:
        return self._families[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._families)

    def __len__(self) -> int:
        return len(self._families)

    def path(self, name: str) -> Path:
        return self._files[name][-1]

    def _resolve(self, path: Path, children: tuple[Path, ...]) -> Json:
        spec = read_yaml(path)
        if not isinstance(spec, dict):
            raise ConfigError(f"{path}: a family spec is a mapping with keys such as `stop` and `call`.")
        if isinstance(spec.get("template"), str):
            spec["template"] = str(_find_template(spec["template"], path))
        if (parent := spec.pop("extends", None)) is None:
            return spec
        candidates = [file for file in self._files.get(str(parent), ()) if file != path]
        if not candidates:
            raise ConfigError(f"{path}: `extends`: no family is named `{parent}`. {nearest(str(parent), self._files)}")
        if candidates[-1] in children:
            raise ConfigError(f"{path}: `extends`: `{parent}` extends this family in turn.")
        inherited = self._resolve(candidates[-1], (*children, path))
        if parent != path.stem:
            inherited.pop("detect", None)  # or a variant would always tie with its parent
        if isinstance(spec.get("variables"), dict):
            spec["variables"] = inherited.get("variables", {}) | spec["variables"]
        return inherited | spec


def _find_template(name: str, spec: Path) -> Path:
    """Beside the spec, else among the built-in templates."""
    beside, built_in = spec.parent / name, data_folder("templates") / name
    return built_in if not beside.exists() and built_in.exists() else beside
