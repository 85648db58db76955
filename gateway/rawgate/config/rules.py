"""The keys of an entry that bind its callers, under whatever name they ask for the model."""

import hashlib

from rawgate.config.keys import Config, ModelConfig

_RULES = ("keys", "tools", "requires", "approve", "deny", "must_call", "max_steps", "on_unsupported_answer")


def rules_of(entry: ModelConfig) -> dict[str, object]:
    return {key: getattr(entry, key) for key in _RULES}


def ruled_entries(config: Config) -> dict[str, ModelConfig]:
    """Those whose rules are not the ones under `defaults`."""
    return {name: entry for name, entry in config.models.items() if rules_of(entry) != rules_of(config.defaults)}


def rules_digest(config: Config) -> str:
    """Lets a client tell whether a gateway runs with this config's rules. Empty where it has none."""
    defaults = rules_of(config.defaults)
    entries = [(name, entry.model, rules_of(entry)) for name, entry in sorted(ruled_entries(config).items())]
    if not entries and defaults == rules_of(ModelConfig()):
        return ""
    return hashlib.sha256(repr((defaults, entries)).encode()).hexdigest()[:16]
