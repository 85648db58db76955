"""Decides who is calling, and what they may do."""

import base64
import hashlib
import hmac
import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal
from urllib.parse import urlsplit

from starlette.types import Scope

from rawgate.config.keys import ModelConfig, NamedKey
from rawgate.core.addresses import is_loopback
from rawgate.core.errors import Forbidden, InvalidApiKey

CALLER = "rawgate.caller"  # its key in a request's scope
_USUAL_HOSTS = ("localhost", "*.localhost", "host.docker.internal")


@dataclass(frozen=True, slots=True)
class Caller:
    name: str = ""
    # "anything" is for a key with no name, or no keys at all. "approver" is for the link that the gateway printed.
    role: Literal["client", "operator", "approver", "anything"] = "anything"
    # Its keys' names, and the digests of their secrets. Callers that share any are one party, also after a reload.
    identity: frozenset[str | bytes] = frozenset()

    def may_use(self, entry: ModelConfig) -> bool:
        return entry.keys is None or self.role == "anything" or self.name in entry.keys

    def check_model(self, name: str, entry: ModelConfig) -> None:
        if not self.may_use(entry):
            raise Forbidden(f"The key `{self.name}` may not use `{name}`. The entry's `keys` lists those that may.")

    def check_path(self, path: str) -> None:
        section = path.removeprefix("/").partition("/")[0]
        if self.role == "client" and section not in ("v1", "api"):
            raise Forbidden(
                f"The key `{self.name}` may only use models, under /v1 and /api. This route needs `role: operator`."
            )
        if self.role == "approver" and section not in ("", "approvals", "review"):
            raise Forbidden("The approver's link opens only the status page, /approvals and /review.")

    @property
    def may_review(self) -> bool:
        """Whether this caller may read others' conversations. An agent's plain key, or none, is not enough."""
        return self.role in ("operator", "approver")

    def objection(self, requester: frozenset[str | bytes]) -> str:
        """Why this caller may not decide on a call of `requester`. Empty if it may."""
        if not self.name:
            return "Deciding takes the approver's link, which the gateway printed when it started."
        if self.identity & requester:
            return (
                f"The key `{self.name}` made this request, so it cannot decide on it. "
                "Use another operator's key, or the approver's link if the gateway printed one."
            )
        return ""


def caller_of(scope: Scope) -> Caller:
    caller: Caller = scope[CALLER]
    return caller


class Access:
    def __init__(self, keys: Sequence[str | NamedKey], allowed_hosts: Sequence[str], link_secret: str | None) -> None:
        self._needs_key = bool(keys)
        self._keys: list[tuple[bytes, Caller]] = []
        for number, key in enumerate(keys, 1):
            if isinstance(key, str):
                self._keys.append((_digest(key.encode()), Caller(f"unnamed-{number}")))
            else:
                self._keys.append((_digest(key.key.encode()), Caller(key.name, key.role, _identity(key.name, keys))))
        if link_secret:
            self._keys.append((_digest(link_secret.encode()), Caller("approver-link", "approver")))
        self._named = [_host(name) for name in allowed_hosts]

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> Caller:
        # A browser sends a remembered password along with any page's form. These routes guard against that.
        takes_password = method in ("GET", "HEAD") or path.startswith(("/approvals/", "/review/"))
        caller = self._caller(_offered(headers, takes_password))
        if caller.name:
            return caller
        if self._needs_key:
            raise InvalidApiKey(
                "The API key is missing or wrong. Send it as `Authorization: Bearer KEY` or `x-api-key`."
            )
        self._check_source(headers.get(b"host", b"localhost").decode("latin-1"), headers.get(b"origin"))
        return caller

    def check_link(self, secret: str) -> Caller:
        caller = self._caller([secret.encode()])
        if caller.role != "approver":
            raise Forbidden(
                "This is not the approver's link. The gateway prints a new one at each start, "
                "and takes none while its config names an approver."
            )
        return caller

    def _caller(self, offered: list[bytes]) -> Caller:
        """The owner of the first known key, with the identity of all that were offered. It has no name if none is."""
        digests = [_digest(given.strip()) for given in offered if given.strip()]
        # Digests have one length, and every pair is compared, so the time says nothing about a key.
        owners = [caller for digest in digests for key, caller in self._keys if hmac.compare_digest(digest, key)]
        identity = frozenset[str | bytes](digests).union(*(owner.identity for owner in owners))
        return replace(owners[0] if owners else Caller(), identity=identity)

    def _check_source(self, authority: str, origin: bytes | None) -> None:
        """Refuses a foreign host or origin.

        With no key, a web page could reach a loopback gateway, directly or by rebinding its own name.
        """
        host = _host(authority)
        if not (_is_address(host) or _among(host, (*_USUAL_HOSTS, *self._named))):
            raise Forbidden(f"The host `{host[:100]}` is not allowed. Add it to `allowed_hosts`, or set `api_keys`.")
        if origin is None:
            return
        page = origin.decode("latin-1").lower()
        if page.partition("://")[2] != authority.lower() and not self.allows_origin(page):
            raise Forbidden("Requests from this web page are not allowed. Add its host to `allowed_hosts`.")

    def allows_origin(self, origin: str) -> bool:
        scheme, _, source = origin.lower().partition("://")
        is_app = bool(source) and scheme not in ("http", "https", "file")  # no web page has such an origin
        return is_app or is_loopback(_host(source)) or _among(_host(source), self._named)


def key_digest(headers: dict[bytes, bytes]) -> bytes:
    """The same for every request that presents the same key, in whichever header."""
    bearer = headers.get(b"authorization", b"").partition(b" ")[2]
    keys = {bearer.strip(), headers.get(b"x-api-key", b"").strip()} - {b""}
    return _digest(b"\n".join(sorted(keys)))


def _identity(name: str, keys: Sequence[str | NamedKey]) -> frozenset[str | bytes]:
    digests = [_digest(key.key.encode()) for key in keys if isinstance(key, NamedKey) and key.name == name]
    return frozenset([name, *digests])


def _offered(headers: dict[bytes, bytes], takes_password: bool) -> list[bytes]:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    offered = [headers.get(b"x-api-key", b"")]
    if scheme.lower() == b"bearer":
        offered.append(value)
    elif scheme.lower() == b"basic" and takes_password:
        with suppress(ValueError):
            offered.append(base64.b64decode(value).partition(b":")[2])
    return offered


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _host(authority: str) -> str:
    try:
        return (urlsplit(authority if "://" in authority else f"//{authority}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        return host == "127.0.0.1" or bool(ipaddress.ip_address(host))
    except ValueError:
        return False


def _among(host: str, patterns: Sequence[str]) -> bool:
    return bool(host) and any(fnmatchcase(host, pattern) for pattern in patterns)
