"""The approver that a gateway makes for itself, so that consent and the review page need no set-up."""

import logging
import re
import secrets

from rawgate.config import Config
from rawgate.config.keys import NamedKey

log = logging.getLogger("rawgate")

# The secret is in the path, so that the page's relative links keep it. A cookie would go to every port of the host.
LINK = re.compile(r"/approver/(?P<secret>[^/]+)(?P<path>/.*)")


class Approver:
    def __init__(self) -> None:
        self._secret = secrets.token_urlsafe(32)
        self._shown: set[str] = set()

    def secret(self, config: Config) -> str | None:
        """The secret of the approver's link, or None where the config names an approver of its own."""
        return None if _names_approver(config) else self._secret

    def show_link(self, config: Config, url: str) -> None:
        """Prints the link once for each use that needs it. It goes to standard output: others may read the log."""
        link = f"{url}/approver/{self._secret}/"
        holds_calls = any(entry.approve for entry in (config.defaults, *config.models.values()))
        if holds_calls and not _names_approver(config):
            self._show(f"Approve calls at {link}")
        if config.audit_log and config.audit_log.path and not _has_operator(config):
            self._show(f"Review conversations at {link}review")

    def _show(self, words: str) -> None:
        if words in self._shown:
            return
        try:
            print(f"{words} (keep this link from the agent)", flush=True)
        except OSError as error:
            log.error("The approver's link cannot be printed: %s. Add a key with `role: operator`.", error.strerror)
        else:
            self._shown.add(words)


def _has_operator(config: Config) -> bool:
    return any(isinstance(key, NamedKey) and key.role == "operator" for key in config.api_keys)


def _names_approver(config: Config) -> bool:
    """Whether there is an operator, and someone else whose calls it can decide on."""
    owners = {key.name if isinstance(key, NamedKey) else key for key in config.api_keys}
    return _has_operator(config) and len(owners) > 1
