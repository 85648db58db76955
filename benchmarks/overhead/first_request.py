"""What a model's first request after a restart adds to its first token, with the vocabulary of a GGUF."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx
from benchmarks.overhead import workloads
from benchmarks.overhead.proxies import KEY, launched, started

from rawgate.commands.demo.ports import free_port

ROUNDS = 3
TARGET_SECONDS = 0.3


def first_token(url: str) -> float:
    """Seconds until a streamed reply begins. It is read to its end."""
    headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}
    body = workloads.stream(0).replace(b"qwen3.5", b"gemma4")
    with httpx.Client(headers=headers, timeout=300, trust_env=False) as client:
        began = time.monotonic()
        with client.stream("POST", f"{url}/v1/chat/completions", content=body) as response:
            lines = response.raise_for_status().iter_lines()
            next(lines)
            seconds = time.monotonic() - began
            if any(line.startswith('data: {"error"') for line in lines):
                raise SystemExit("The stream ended in an error.")
    return seconds


def first_request(folder: Path, backend: str) -> tuple[float, float, float]:
    """The seconds that it adds, the seconds of CPU of the first two requests, and megabytes afterwards."""
    with started("rawgate", folder, backend) as gateway:
        cold = first_token(gateway.url)
        warm = first_token(gateway.url)
        return cold - warm, gateway.cpu() - gateway.startup, gateway.megabytes()


if __name__ == "__main__":
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.overhead.mock", str(port), sys.argv[1]]
    with tempfile.TemporaryDirectory() as name, launched(command, port, Path(name, "mock.log")) as mock:
        rounds = [first_request(Path(name), mock.url) for _ in range(ROUNDS)]
    added, cpu, megabytes = map(statistics.median, zip(*rounds, strict=True))
    print(f"{added:.2f} s added to the first token, against a target of {TARGET_SECONDS}")
    print(f"{cpu:.1f} s of CPU in all; then {megabytes:.0f} MB resident")
    sys.exit(added > TARGET_SECONDS)
