"""Finds and loads family specs: the built-in ones, then those in a user's folders."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rawgate.core.documents import Document, convert, nearest, read_yaml
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json
from rawgate.families.spec import Family

_built_in: dict[str, Family] = {}  # read once, since they cannot change


def data_folder(name: str) -> Path:
    """`parsers` or `templates`: inside the package in a wheel, at the root in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent.parent / name


def yaml_files(folder: Path) -> list[Path]:
    """With either suffix, in any case. Editors and macOS leave hidden files with such names, which are not YAML."""
    found = (path for path in folder.iterdir() if path.suffix.lower() in (".yaml", ".yml"))
    return sorted(path for path in found if not path.name.startswith("."))


class _Spec(Family, frozen=True, kw_only=True):
    extends: str | None = None


class Library(Mapping[str, Family]):
    """Families by name. A user's spec replaces a built-in one of the same name, and may extend it."""

    def __init__(self, folders: Sequence[Path] = ()) -> None:
        self._files: dict[str, list[Path]] = {}
        for folder in (data_folder("parsers"), *folders):
            if not folder.is_dir():
                raise ConfigError(f"{folder}: the family folder does not exist.")
            for path in yaml_files(folder):
                if not path.stem.lower().endswith(".cases"):
                    self._add(path)
        is_replacing = any(len(paths) > 1 for paths in self._files.values())  # which changes all that extend it
        known = {} if is_replacing else _built_in
        self._families = {name: known.get(name) or self._load(name) for name in sorted(self._files)}
        if not folders:
            _built_in.update(self._families)

    def __getitem__(self, name: str) -> Family:
        return self._families[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._families)

    def __len__(self) -> int:
        return len(self._families)

    def path(self, name: str) -> Path:
        return self._files[name][-1]

    def _add(self, path: Path) -> None:
        others = self._files.setdefault(path.stem, [])
        if others and others[-1].parent == path.parent and others[-1] != path:
            raise ConfigError(f"{path}: {others[-1].name} in the same folder has this family's name too. Remove one.")
        others.append(path)

    def _load(self, name: str) -> Family:
        document = read_yaml(self.path(name), _Spec)
        with document.naming_lines():
            return convert(self._resolve(document, ()) | {"name": name}, Family, document.path)

    def _resolve(self, document: Document, children: tuple[Path, ...]) -> Json:
        path, spec = document.path, document.value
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
        inherited = self._resolve(read_yaml(candidates[-1], _Spec), (*children, path))
        if parent != path.stem:
            inherited.pop("detect", None)  # or a variant would always tie with its parent
        if isinstance(spec.get("variables"), dict):
            spec["variables"] = inherited.get("variables", {}) | spec["variables"]
        return inherited | spec


def _find_template(name: str, spec: Path) -> Path:
    """Beside the spec, else among the built-in templates."""
    beside, built_in = spec.parent / name, data_folder("templates") / name
    return built_in if not beside.exists() and built_in.exists() else beside
