"""Finds a running gateway or starts one, and asks it about its models."""

import re
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from rawgate.commands.launch.reaper import PYTHON, Reaper
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json

_START_SECONDS = 60
_LOAD_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Gateway:
    client: httpx.Client
    url: str
    key: str

    def models(self) -> list[str]:
        return [row["id"] for row in self._ask("/v1/models", "data")]

    def rules(self) -> str:
        return str(self._ask("/v1", "rules"))

    def window(self, model: str) -> int | None:
        """None where the server tells it only once it has loaded the model."""
        window: int | None = self._ask(f"/v1/models/{quote(model)}", "max_model_len")
        return window

    def load(self, model: str) -> None:
        greeting = {"model": model, "messages": [{"role": "user", "content": "Hello"}]}
        self._ask("/v1/messages/count_tokens", "input_tokens", greeting, _LOAD_SECONDS)

    def capabilities(self, model: str) -> list[str]:
        return list(self._ask("/api/show", "capabilities", {"model": model}))

    def _ask(self, path: str, field: str, body: Json | None = None, seconds: float = 120) -> Any:
        method = "POST" if body else "GET"
        headers = {"authorization": f"Bearer {self.key}"}
        try:
            reply = self.client.request(method, self.url + path, json=body, headers=headers, timeout=seconds)
        except httpx.HTTPError as error:
            raise ConfigError(
                f"The gateway at {self.url} does not answer: {str(error) or type(error).__name__}. "
                "Start it with `rawgate serve`, or leave out --url."
            ) from None
        if reply.status_code == 401:
            raise ConfigError(f"The gateway at {self.url} wants one of its `api_keys`. Put it in RAWGATE_API_KEY.")
        try:
            answer = reply.json()
            if reply.is_success:
                return answer[field]
            problem = answer["error"]
            raise ConfigError(problem if isinstance(problem, str) else problem["message"])
        except (ValueError, KeyError, TypeError):
            raise ConfigError(
                f"{self.url} does not answer as rawgate does: {path} gave status {reply.status_code} and no `{field}`. "
                "Name a gateway with --url, or a model server with --backend."
            ) from None


def is_running(client: httpx.Client, url: str) -> bool:
    """Asked without a key, since any program may hold the port."""
    try:
        reply = client.get(f"{url}/health", timeout=5)
    except httpx.HTTPError:
        return False
    return bool(reply.headers.get("server") == "rawgate")


def start(reaper: Reaper, flags: Sequence[str], log: Path) -> str:
    """Gives the URL. The gateway has a session of its own, out of the reach of Ctrl-C and Ctrl-Z.

    Its standard output has the approver's link, so that goes to the user and not to the log, which the agent can read.
    """
    command = [*PYTHON, "rawgate", "serve", "--listen", "127.0.0.1:0", *flags]
    if log.exists() and not log.is_file():
        raise ConfigError(f"--log: {log} is not an ordinary file.")
    try:
        output = log.open("ab")
    except OSError as error:
        raise ConfigError(f"--log: {log} cannot be written: {error.strerror}.") from None
    with output, log.open("rb") as written:
        written.seek(output.tell())
        streams = {"stdin": subprocess.DEVNULL, "stdout": sys.stderr, "stderr": output}
        server = reaper.start(command, start_new_session=True, **streams)
        deadline = time.monotonic() + _START_SECONDS
        text = ""
        while time.monotonic() < deadline:
            has_ended = server.poll() is not None
            text += written.read().decode(errors="replace")
            announced = re.search(r"serving (http://127\.0\.0\.1:\d+)/v1", text)
            if announced:
                return announced[1]
            if has_ended:
                break
            time.sleep(0.02)
    raise ConfigError(f"The gateway did not start. {text.strip().removeprefix('rawgate: ')}")
