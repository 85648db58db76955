"""Addresses as people type them."""

import ipaddress
from urllib.parse import urlsplit


def base_url(text: str, default_port: int | None = None) -> str:
    """A server's root, from a URL with or without its scheme, a trailing slash or `/v1`. Raises ValueError."""
    text = text.strip().strip("\"'")
    bare = "://" not in text
    if bare and text.count(":") > 1 and not text.startswith("["):
        text = f"[{text}]"
    parts = urlsplit(f"http://{text}" if bare else text)
    if parts.scheme not in ("http", "https") or not parts.netloc or " " in parts.netloc:
        raise ValueError("expected an address such as http://127.0.0.1:11434")
    if parts.username or parts.password:
        raise ValueError("a URL may not hold a user name or password, because it appears in logs")
    # A wildcard is an address to listen on. From this machine, such a server is reached on loopback.
    host = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname, parts.hostname or "")
    port = parts.port or (default_port if bare else None)
    path = parts.path.rstrip("/").removesuffix("/v1")
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}{path}"


def host_and_port(text: str) -> tuple[str, int]:
    """From HOST:PORT, or a port alone for loopback. Raises ValueError."""
    host, _, port = text.strip().removeprefix("http://").rstrip("/").rpartition(":")
    if not (port.isascii() and port.isdigit()) or int(port) > 65535:
        raise ValueError(f"expected HOST:PORT, such as 127.0.0.1:11500, got `{text}`")
    return host.strip("[]") or "127.0.0.1", int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
