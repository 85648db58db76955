"""Loaded by every client process: a look-up or a connection beyond loopback is refused and written down."""

import asyncio
import os
import sys


def keep_to_loopback(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if host not in (None, "127.0.0.1", "::1", "localhost"):
        with open(os.environ["REFUSED_HOSTS"], "a") as log:
            print(host, file=log)
        raise OSError(f"{host} is beyond loopback")


sys.addaudithook(keep_to_loopback)
# The LiteLLM proxy asks for uvloop, whose sockets raise no audit events.
sys.modules["uvloop"] = asyncio
