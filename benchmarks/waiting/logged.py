"""llama-server or Ollama, with a log that tells how many prompt tokens it has evaluated."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rawgate.commands.demo.ports import free_port
from rawgate.commands.demo.servers import supervised

_EVALUATED = re.compile(r"prompt eval time =.*?/ +(\d+) tokens")  # Ollama from 0.30 on runs llama-server


@dataclass(frozen=True)
class Server:
    url: str
    log: Path

    def evaluated(self, quiet_seconds: float = 0.05) -> int:
        """So far, once the log has been quiet for a while."""
        size = -1
        while size != self.log.stat().st_size:
            size = self.log.stat().st_size
            time.sleep(quiet_seconds)
        return sum(map(int, _EVALUATED.findall(self.log.read_text(errors="replace"))))


@contextmanager
def llama_server(program: Path, gguf: Path, template: Path, window: int, folder: Path) -> Iterator[Server]:
    port = free_port()
    server = Server(f"http://127.0.0.1:{port}", folder / "server.log")
    flags = ["--model", gguf, "--alias", "model", "--host", "127.0.0.1", "--port", port, "--ctx-size", window]
    flags += ["--parallel", 1, "--threads", 1, "--jinja", "--chat-template-file", template, "--offline", "--no-webui"]
    with supervised(_logging(server.log, program, *flags), f"{server.url}/health", {}):
        yield server


@contextmanager
def ollama(program: Path, gguf: Path, renderer: str, window: int, folder: Path) -> Iterator[Server]:
    server = Server(f"http://127.0.0.1:{free_port()}", folder / "server.log")
    settings = {"OLLAMA_HOST": server.url, "OLLAMA_MODELS": str(folder), "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    parameters = f"PARAMETER num_thread 1\nPARAMETER num_ctx {window}\n"
    (folder / "Modelfile").write_text(f"FROM {gguf}\nRENDERER {renderer}\nPARSER {renderer}\n{parameters}")
    with supervised(_logging(server.log, program, "serve"), f"{server.url}/api/version", settings):
        create = [program, "create", "model"]
        subprocess.run(create, cwd=folder, env=os.environ | settings, capture_output=True, check=True)
        yield server


def _logging(log: Path, *command: object) -> list[str]:
    return ["/bin/sh", "-c", 'exec "$@" >"$0" 2>&1', str(log), *map(str, command)]
