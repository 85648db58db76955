"""Reads a config file, and checks what its types cannot."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import structs

from rawgate.config.keys import BACKEND_TEMPLATE, BackendConfig, Config, ModelConfig, NamedKey, TraceConfig
from rawgate.config.profiles import PROFILES, with_pinned_keys
from rawgate.core import scalars
from rawgate.core.addresses import base_url, host_and_port, is_loopback
from rawgate.core.documents import convert, nearest, read_yaml
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json

log = logging.getLogger("rawgate")

DEFAULT_OLLAMA = "http://127.0.0.1:11434"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# How shells and other tools name a variable. Taken as it stands, such text would be a key that anyone can guess.
_OTHER_VARIABLE = re.compile(
    r"""(?x)
    \$\{ | \$\(.+\) | \{\{.+\}\} | \$env: | ^os\.environ/ | ^\{[A-Z_][A-Z0-9_]*\}$
    | (?<![^\s'"=:/_-]) (\$[A-Za-z_]\w* | %[A-Za-z_]\w*%) (?![^\s'"/\\:@&.,-])
    """
)
_UNITS = {"": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def ollama_url() -> str:
    try:
        return base_url(os.environ.get("OLLAMA_HOST", "").strip() or DEFAULT_OLLAMA, 11434)
    except ValueError as error:
        raise ConfigError(f"OLLAMA_HOST: {error}.") from None


def load(
    path: Path | None = None, listen: str | None = None, backend: str | None = None, *, open_to_all: bool = False
) -> Config:
    """The file's config, or the default one, with the command line's values over it."""
    if path is None:
        return _overridden({}, "the command line", Path(), listen, backend, open_to_all)
    document = read_yaml(path, Config, scalars.unambiguous)
    with document.naming_lines():
        return _overridden(document.value or {}, path, path.parent, listen, backend, open_to_all)


def _overridden(
    data: Any, source: object, folder: Path, listen: str | None, backend: str | None, open_to_all: bool
) -> Config:
    if not isinstance(data, dict):
        raise ConfigError(f"{source}: a config is a mapping with keys such as `backends` and `models`.")
    if listen:
        data["listen"] = listen
    if open_to_all:
        data["allow_unauthenticated"] = True
    if backend:
        data["backends"] = _with_url(data.get("backends") or {"local": {}}, backend, source)
    return parse(data, source, folder)


def parse(data: Json, source: object = "config", folder: Path = Path()) -> Config:
    """`folder` is where relative paths start."""
    data = _expand(data, source)
    if isinstance(data.get("listen"), int):
        data["listen"] = str(data["listen"])
    if isinstance(data.get("audit_log"), str):
        data["audit_log"] = {"path": data["audit_log"]}
    if isinstance(data.get("traces"), str):
        data["traces"] = {"endpoint": data["traces"]}
    backends = _section(data, "backends", source)
    entries = _section(data, "models", source)
    for entry in (data.get("defaults"), *entries.values()):
        _migrate(entry, source)
    config = convert(data, Config, source)
    with _at(source, "listen"):
        _, port = host_and_port(config.listen)
    audit = config.audit_log
    if audit:
        audit = structs.replace(audit, path=_path(folder, audit.path))
    config = structs.replace(
        config,
        family_dirs=tuple(_path(folder, name) for name in config.family_dirs),
        audit_log=audit,
        traces=config.traces and _traces(config.traces, source),
        api_keys=_keys(config.api_keys, source),
        backends=_backends(backends, port, source, folder),
    )
    given = _with_profile(data.get("defaults", {}))
    defaults = _entry(given, config, source, folder, "defaults")
    models = {}
    for name, entry in entries.items():
        inherited = data.get("defaults", {}) if "profile" in entry else given
        models[name] = _entry(_merge(inherited, _with_profile(entry)), config, source, folder, f"models.{name}")
    return structs.replace(config, defaults=defaults, models=models)


def parse_size(text: str | int) -> int:
    """In bytes. Raises ValueError."""
    size = 0.0
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", str(text).strip().lower())
    if found:
        number, unit = found.groups()
        size = float(number) * (_UNITS.get(unit) or _UNITS.get(f"{unit}b", 0))
    if size < 10**6:
        raise ValueError(f"expected a size with its unit, such as 12GB or 11.5GiB, got `{text}`")
    return int(size)


def _with_url(section: Any, url: str, source: object) -> Json:
    backends = convert(section, dict[str, Json | None], source, "backends")
    if len(backends) > 1:
        raise ConfigError(f"--backend replaces one backend, but {source} has several. Edit the file instead.")
    name, kept = backends.popitem()
    return {name: (kept or {}) | {"url": url, "kind": "auto"}}


@contextmanager
def _at(source: object, key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ConfigError(f"{source}: `{key}`: {error}.") from None


def _expand(value: Any, source: object, at: str = "") -> Any:
    """Fills in `${NAME}`, and drops keys left empty, as they are when the lines below them are commented out."""

    def look_up(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise ConfigError(f"{source}: `{at[1:]}`: the environment variable {match[1]} is not set.")
        return os.environ[match[1]]

    if isinstance(value, dict):
        # A model needs no settings, and a rule's test may be for null.
        kept = {key: item for key, item in value.items() if item is not None or at == ".models" or "$" in str(key)}
        return {str(key): _expand(item, source, f"{at}.{key}") for key, item in kept.items()}
    if isinstance(value, list):
        return [_expand(item, source, f"{at}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, str):
        is_pattern = "].arguments." in at  # a rule may well look for `$HOME`
        if not is_pattern and _OTHER_VARIABLE.search(_VARIABLE.sub("", value)):
            raise ConfigError(
                f'{source}: `{at[1:]}`: write an environment variable as "${{NAME}}". '
                "If this text is meant as it stands, put it in such a variable."
            )
        return _VARIABLE.sub(look_up, value)
    return value


def _section(data: Json, key: str, source: object) -> dict[str, Json]:
    """Taken out and converted entry by entry, so that an error can name the entry."""
    section = convert(data.pop(key, {}), dict[str, Any], source, key)
    return {name: convert(entry or {}, dict[str, Any], source, f"{key}.{name}") for name, entry in section.items()}


def _migrate(entry: Any, source: object) -> None:
    """Takes out the key that stored configs may have and that does nothing now."""
    if isinstance(entry, dict) and entry.pop("act_through_tools", False):
        log.warning("%s: `act_through_tools` has no effect. Remove it; such a line belongs in the system text.", source)


def _traces(traces: TraceConfig, source: object) -> TraceConfig:
    with _at(source, "traces.endpoint"):
        root = base_url(traces.endpoint.strip().rstrip("/").removesuffix("/v1/traces"), 4318)
    headers = {name: value.strip() for name, value in traces.headers.items()}
    return structs.replace(traces, endpoint=f"{root}/v1/traces", headers=headers)


def _with_profile(entry: Json) -> Json:
    return PROFILES.get(str(entry.get("profile")), {}) | entry


def _merge(defaults: Json, entry: Json) -> Json:
    merged = defaults | entry
    for key, value in entry.items():
        if isinstance(value, dict) and isinstance(defaults.get(key), dict):
            merged[key] = defaults[key] | value
    return merged


def _backends(section: dict[str, Json], own_port: int, source: object, folder: Path) -> dict[str, BackendConfig]:
    if not section:
        url = ollama_url()
        if _is_own(url, own_port):  # people set OLLAMA_HOST to the gateway, so that their clients use it
            url = DEFAULT_OLLAMA
        section = {"local": {"kind": "ollama", "url": url}}
    return {name: _backend(entry, own_port, source, folder, f"backends.{name}") for name, entry in section.items()}


def _backend(data: Json, own_port: int, source: object, folder: Path, at: str) -> BackendConfig:
    backend = convert(data, BackendConfig, source, at)
    default_port = 11434 if backend.kind == "ollama" else None
    with _at(source, f"{at}.url"):
        backend = structs.replace(backend, url=base_url(backend.url, default_port))
    if _is_own(backend.url, own_port):
        raise ConfigError(f"{source}: `{at}.url`: {backend.url} is rawgate's own address. Name a model server.")
    if backend.memory_budget is not None:
        with _at(source, f"{at}.memory_budget"):
            backend = structs.replace(backend, memory_budget=parse_size(backend.memory_budget))
    if backend.ca_file:
        backend = structs.replace(backend, ca_file=_path(folder, backend.ca_file))
    return backend


def _is_own(url: str, own_port: int) -> bool:
    parts = urlsplit(url)
    return parts.port == own_port and is_loopback(parts.hostname or "")


def _entry(data: Json, config: Config, source: object, folder: Path, at: str) -> ModelConfig:
    entry = with_pinned_keys(convert(data, ModelConfig, source, at), data)
    _require_known(entry.backends, list(config.backends), "backend", f"{source}: `{at}.backend`")
    named = [key.name for key in config.api_keys if isinstance(key, NamedKey)]
    _require_known(entry.keys or (), named, "key", f"{source}: `{at}.keys`")
    if entry.keys is not None and not config.api_keys:
        raise ConfigError(f"{source}: `{at}.keys` limits nothing while there are no `api_keys`.")
    if entry.tokenizer:
        entry = structs.replace(entry, tokenizer=_path(folder, entry.tokenizer))
    if entry.template and entry.template != BACKEND_TEMPLATE:
        return structs.replace(entry, template=_path(folder, entry.template))
    return entry


def _require_known(names: tuple[str, ...], known: list[str], kind: str, place: str) -> None:
    for name in names:
        if name not in known:
            raise ConfigError(f"{place}: no {kind} is named `{name}`. {nearest(name, known)}".rstrip())


def _keys(keys: tuple[str | NamedKey, ...], source: object) -> tuple[str | NamedKey, ...]:
    """Two keys may share a name, so that one can replace the other. One secret cannot have two names."""
    stripped: list[str | NamedKey] = []
    owners: dict[str, str | NamedKey] = {}
    for index, key in enumerate(keys):
        if isinstance(key, str):
            secret = key.strip()
            stripped.append(secret)
        else:
            secret = key.key.strip()
            stripped.append(structs.replace(key, key=secret))
        if owners.setdefault(secret, stripped[-1]) != stripped[-1]:
            raise ConfigError(f"{source}: `api_keys[{index}]` has the same secret as an earlier key.")
    return tuple(stripped)


def _path(folder: Path, name: str) -> str:
    return str((folder / Path(name).expanduser()).absolute())
