"""The approver that a gateway makes for itself, so that consent needs no set-up."""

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
        self._was_shown = False

    def secret(self, config: Config) -> str | None:
        """None where the config names an approver of its own."""
        return None if _names_approver(config) else self._secret

    def show_link(self, config: Config, url: str) -> None:
        """Prints the link once, if the config needs it. It goes to standard output, since others may read the log."""
        holds_calls = any(entry.approve for entry in (config.defaults, *config.models.values()))
        if self._was_shown or not holds_calls or _names_approver(config):
            return
        try:
            print(f"Approve calls at {url}/approver/{self._secret}/ (keep this link from the agent)", flush=True)
        except OSError as error:
            log.error("The approver's link cannot be printed: %s. Add a key with `role: operator`.", error.strerror)
        else:
            self._was_shown = True


def _names_approver(config: Config) -> bool:
    """Whether there is an operator, and someone else whose calls it can decide on."""
    has_operator = any(isinstance(key, NamedKey) and key.role == "operator" for key in config.api_keys)
    owners = {key.name if isinstance(key, NamedKey) else key for key in config.api_keys}
    return has_operator and len(owners) > 1
