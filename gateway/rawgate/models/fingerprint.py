"""Digests of what serves a model, so that a client can tell when its saved results are out of date."""

import hashlib
from contextlib import suppress
from pathlib import Path

from rawgate import __version__
from rawgate.config import BACKEND_TEMPLATE, ModelConfig
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json
from rawgate.models.catalog import Catalog
from rawgate.models.routing import Route
from rawgate.prompt.sources import read_source


class Fingerprints:
    """Digests each entry's settings and files, but no secret.

    Files are read once, so an edit that is not served does not show.
    """

    def __init__(self, catalog: Catalog) -> None:
        config = catalog.config
        families = [(family, _file_digest(family.template)) for family in catalog.library.values()]
        self._shared = _digest(families, config.limits)
        named = {_files_of(entry) for entry in (config.defaults, *config.models.values())}
        self._files = {
            (template, tokenizer): (_template_digest(template), _file_digest(tokenizer))
            for template, tokenizer in named
        }

    def of(self, route: Route) -> Json:
        listings = [listing for _, listing in route.hosts]
        revisions = sorted({(listing.name, listing.revision) for listing in listings})
        backends = sorted({(upstream.config.kind, upstream.config.memory_budget or 0) for upstream, _ in route.hosts})
        files = self._files[_files_of(route.entry)]
        return {
            "version": __version__,
            "settings": _digest(route.entry, files, backends, self._shared),
            "revision": _digest(revisions),
            "tracks_weights": all(listing.tracks_weights for listing in listings),
        }


def _files_of(entry: ModelConfig) -> tuple[str | None, str | None]:
    return entry.template, entry.tokenizer


def _template_digest(name: str | None) -> str:
    """The digest of the template alone, which may be part of a model's folder or of its weights."""
    if name and name != BACKEND_TEMPLATE:
        with suppress(ConfigError):  # whatever uses the file reports it
            return _digest(read_source(Path(name)))
    return ""


def _file_digest(name: str | None) -> str:
    if name:
        with suppress(OSError), Path(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
