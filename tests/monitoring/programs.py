"""Runs outside programs for a test."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


@contextmanager
def program(folder, name, *arguments):
    assert shutil.which(name), f"{name} is not installed. `make test-full` installs it."
    log = folder / f"{name}.log"
    with log.open("w") as output:
        process = subprocess.Popen([name, *arguments], stdout=output, stderr=output, cwd=folder)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        print(log.read_text()[-3000:])  # pytest shows it after a failure


def eventually(look, what):
    deadline = time.monotonic() + 45
    while time.monotonic() < deadline:
        try:
            if found := look():
                return found
        except httpx.HTTPError:
            pass
        time.sleep(0.1)
    raise AssertionError(f"Gave up waiting for {what}.")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"
