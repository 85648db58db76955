"""Client processes in their own environments, and a scripted model that answers according to its prompt."""

import json
import os
import re
import secrets
import select
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from support.backend import Backend, Output

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent / "programs"
MODEL = "qwen3:8b"
KEY = f"sk-{secrets.token_hex(32)}"  # only the LiteLLM proxy checks it
QUIET = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it reads any .env file above it
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}


class Reader(Backend):
    """Writes `script(prompt)`, so that requests may come in any order and an answer shows what the prompt held."""

    def follow(self, script):
        self.play("")
        self._script = script

    def _script(self, prompt):
        return "Done."

    async def _generate(self, request):
        body = await request.json()
        if body["options"]["num_predict"] > 1:  # not one of the gateway's own probes
            output = self._script(body["prompt"])
            self._outputs = [Output(output) if isinstance(output, str) else output]
        return await super()._generate(request)


def depot(prompt):
    """The result of the clients' tool, if the prompt holds one."""
    return next(iter(re.findall(r"depot-\w{8}", prompt)), None)


def program(venv, name):
    path = ROOT / venv / "bin" / name
    assert path.exists(), f"{path} is missing. `make test-clients` installs it."
    return path


def environment(home):
    """Nothing of the developer's own is inherited: no keys, no proxies, no tracing."""
    guard = {"PYTHONPATH": str(PROGRAMS), "REFUSED_HOSTS": str(home / "refused")}
    return {"PATH": os.defpath, "HOME": str(home), "PYTHONUTF8": "1", "LITELLM_MASTER_KEY": KEY, **guard, **QUIET}


def addresses(url):
    """All that a client is told."""
    keys = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
    return {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, "OLLAMA_HOST": url, **keys}


@contextmanager
def process(command, home, **options):
    with subprocess.Popen(command, env=environment(home), cwd=home, text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


class ClientError(Exception):
    """Holds the traceback of what a client raised."""


class Worker:
    """Calls functions of programs/ in the clients' environment."""

    def __init__(self, child):
        self.child = child

    def run(self, function, url, **arguments):
        """Gives the function's value, and the runs of the tool."""
        job = {"function": function, "environment": addresses(url), "arguments": arguments}
        print(json.dumps(job), file=self.child.stdin, flush=True)
        if not select.select([self.child.stdout], [], [], 120)[0]:
            self.child.kill()  # a late reply would be taken for the next one
            raise TimeoutError(function)
        reply = json.loads(self.child.stdout.readline())
        if "error" in reply:
            raise ClientError(reply["error"])
        return reply["value"], reply["runs"]


@contextmanager
def working(home):
    command = [program(".venv-clients", "python"), PROGRAMS / "worker.py"]
    with process(command, home, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        yield Worker(child)


@contextmanager
def litellm_proxy(config, home):
    (home / "litellm.yaml").write_text(config)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [program(".venv-litellm", "litellm"), "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port]
    with process(command, home) as child:
        url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 180
        while not _answers(f"{url}/health/liveliness"):
            assert child.poll() is None and time.monotonic() < deadline, "The LiteLLM proxy did not start."
            time.sleep(0.3)
        yield url


def _answers(url):
    try:
        return httpx.get(url, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False


def snippets(language):
    """The code blocks of docs/clients.md, by the heading above each."""
    sections = (ROOT / "docs/clients.md").read_text().split("\n## ")[1:]
    fence = f"```{language}\n"
    return {text.split("\n")[0]: text.split(fence)[1].split("```")[0] for text in sections if fence in text}
