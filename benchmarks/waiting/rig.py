"""A llama-server and a gateway before it, and what a request costs the two. Needs Linux."""

import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

import httpx
from benchmarks.overhead.proxies import Process, launched

from rawgate.commands.demo.ports import free_port
from rawgate.core.request import Json

_SETTLING_SECONDS = 0.05


@dataclass(frozen=True)
class Cost:
    evaluated: float = 0  # prompt tokens that were not in the cache
    generated: float = 0
    cpu: float = 0  # seconds, of the server and the gateway
    wall: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))


class Rig:
    def __init__(self, server: Process, gateway: Process, client: httpx.Client) -> None:
        self.server = server
        self.gateway = gateway
        self._client = client

    def ask(self, route: Process, body: Json) -> tuple[httpx.Response, Cost]:
        """The tokens are the server's own figures, so they include generations that the caller never sees."""
        evaluated, generated = self._tokens()
        cpu = self.server.cpu() + self.gateway.cpu()
        began = time.monotonic()
        response = self._client.post(f"{route.url}/v1/chat/completions", json={"model": "model"} | body)
        wall = time.monotonic() - began
        cpu = self.server.cpu() + self.gateway.cpu() - cpu
        time.sleep(_SETTLING_SECONDS)
        evaluated_after, generated_after = self._tokens()
        return response, Cost(evaluated_after - evaluated, generated_after - generated, cpu, wall)

    def _tokens(self) -> tuple[float, float]:
        text = self._client.get(f"{self.server.url}/metrics").raise_for_status().text
        figures = dict(re.findall(r"^llamacpp:(\w+) (\S+)", text, re.MULTILINE))
        return float(figures["prompt_tokens_total"]), float(figures["tokens_predicted_total"])


@contextmanager
def rigged(program: Path, gguf: Path, flags: Sequence[str], entry: Json) -> Iterator[Rig]:
    """`entry` holds the model's keys in the gateway's config."""
    with tempfile.TemporaryDirectory() as name, httpx.Client(trust_env=False, timeout=600) as client:
        folder = Path(name)
        port = free_port()
        command = [str(program), "--model", str(gguf), "--alias", "model", "--host", "127.0.0.1", "--port", str(port)]
        command += ["--jinja", "--metrics", "--offline", "--no-webui", "--threads", "1", *flags]
        with launched(command, port, folder / "llama-server.log") as server:
            while client.get(f"{server.url}/health").status_code == 503:
                time.sleep(0.1)
            with gateway_before(server.url, entry, folder) as gateway:
                yield Rig(server, gateway, client)


def gateway_before(url: str, entry: Json, folder: Path) -> AbstractContextManager[Process]:
    config = folder / "rawgate.yaml"
    config.write_text(json.dumps({"backends": {"local": {"url": url}}, "models": {"model": entry}}))
    port = free_port()
    command = [sys.executable, "-m", "rawgate", "serve", "--config", str(config), "--listen", str(port)]
    return launched(command, port, folder / "rawgate.log")
