"""Named sets of defaults for a model's entry."""

from collections.abc import Container

from msgspec import structs

from rawgate.config.keys import ModelConfig
from rawgate.core.request import Json

PROFILES: dict[str, Json] = {
    "plain": {},
    # Coding agents correct a model themselves, end a run at any 422, and write long files.
    "coding": {
        "on_invalid_call": "pass",
        "stream_calls": True,
        "keep_reasoning": True,
        "max_tokens": 2**24,  # more than any window
        "loop_notes": 3,
        "timeout_seconds": 3600,
    },
}
_UNSET = ModelConfig()
_PROFILE_KEYS = sorted({key for settings in PROFILES.values() for key in settings})


class _PinnedEntry(ModelConfig, frozen=True, kw_only=True):
    pinned: tuple[str, ...]  # keys of a profile that the config sets to their default value


def with_pinned_keys(entry: ModelConfig, written: Container[str]) -> ModelConfig:
    """Marks the default values that the config spells out, so that a caller's profile does not take them for unset."""
    pinned = tuple(key for key in _PROFILE_KEYS if key in written and getattr(entry, key) == getattr(_UNSET, key))
    if not pinned:
        return entry
    return _PinnedEntry(**structs.asdict(entry), pinned=pinned)


def split_profile(name: str) -> tuple[str, str | None]:
    """A caller may ask for a profile as in `qwen3:8b+coding`."""
    model, _, profile = name.rpartition("+")
    if model and profile in PROFILES:
        return model, profile
    return name, None


def with_profile(entry: ModelConfig, profile: str) -> ModelConfig:
    """For a profile that the caller asks for. An entry's own profile stays, as does any key that the config sets."""
    if entry.profile:
        return entry
    pinned = entry.pinned if isinstance(entry, _PinnedEntry) else ()
    unset = [key for key in PROFILES[profile] if key not in pinned and getattr(entry, key) == getattr(_UNSET, key)]
    settings = {key: PROFILES[profile][key] for key in unset}
    return structs.replace(entry, profile=profile, **settings)
