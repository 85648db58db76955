"""What serves a model, as far as its endpoint shows it. A saved trial stands only for what served it."""

import hashlib
import json
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from rawgate.core.request import Json

Get = Callable[[str], Json]  # a path's JSON, which is empty where there is none

# Of llama-server's /props. It shows no digest of its weights, but it draws a new media marker at each start.
_LAUNCH = ("build_info", "model_path", "chat_template", "default_generation_settings", "media_marker")
_FIXED_MARKER = "<__media__>"


class Origin(NamedTuple):
    digest: str = ""  # empty where nothing is shown
    tracks_weights: bool = False  # other weights would give another digest

    def admits(self, saved: str, *, strictly: bool) -> bool:
        """Whether a trial from the origin `saved` is reused. Only a strict run needs proof that nothing changed."""
        if strictly:
            return self.tracks_weights and saved == self.digest
        return saved == self.digest or not saved or not self.digest


def find_origin(get: Get, model: str) -> Origin:
    """It loads no model. rawgate comes first, because it answers Ollama's routes too."""
    row = get(f"/v1/models/{quote(model, safe='')}")
    if isinstance(shown := row.get("rawgate"), dict):
        return _origin(shown, tracks_weights=shown.get("tracks_weights") is True)
    row = row or row_of(get("/v1/models").get("data"), "id", model)
    props = get("/props")
    if props.get("chat_template") is not None:
        launch = {key: props.get(key) for key in _LAUNCH}
        return _origin(launch, tracks_weights=props.get("media_marker", _FIXED_MARKER) != _FIXED_MARKER)
    if digest := row_of(get("/api/tags").get("models"), "name", model).get("digest"):
        hides_settings = "backends" in get("/ready")  # a rawgate that shows no fingerprint
        return _origin([digest, get("/api/version")], tracks_weights=not hides_settings)
    if row.get("root"):  # vLLM's and SGLang's path to the weights
        return _origin([row["root"], row.get("max_model_len")], tracks_weights=False)
    return Origin()


def _origin(shown: object, *, tracks_weights: bool) -> Origin:
    return Origin(hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()[:16], tracks_weights)


def row_of(rows: object, key: str, model: str) -> Json:
    if not isinstance(rows, list):
        return {}
    names = (model.lower(), f"{model.lower()}:latest")
    return next((row for row in rows if isinstance(row, dict) and str(row.get(key)).lower() in names), {})
