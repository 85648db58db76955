"""Real model servers for tests, from the same code that provisions the demo."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import openai

from rawgate.commands.demo import programs, servers
from rawgate.commands.demo.weights import Weights
from support.gateway import serving

SMALL_MODEL = Weights("HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2:135m-q8", 272e6, "q8_0")
WINDOW = 2048
THREADS = 1  # threads wait for each other at every token, so several crawl while other tests run
KINDS = ("ollama", "llama-server")


@dataclass(frozen=True)
class Ollama:
    program: Path
    url: str
    store: Path  # the program writes safetensors there itself

    @property
    def version(self):
        text = httpx.get(f"{self.url}/api/version", trust_env=False).json()["version"]
        return tuple(int(number) for number in text.split("-")[0].split("."))

    def create(self, name, base, modelfile=""):
        """Creates a model FROM `base`, which is a path or a model's name, and returns its name."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "Modelfile").write_text(f"FROM {base}\nPARAMETER num_thread {THREADS}\n{modelfile}\n")
            settings = os.environ | {"OLLAMA_HOST": self.url, "OLLAMA_MODELS": str(self.store), "HOME": folder}
            done = subprocess.run([self.program, "create", name], cwd=folder, env=settings, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()[-1000:]
        return name


@dataclass(frozen=True)
class Served:
    """One model on one real server."""

    kind: str
    url: str
    model: str

    @contextmanager
    def gateway(self, config=None, **entry):
        """A client of a gateway that serves this model as `model`. `entry` holds keys of its model entry."""
        backends = {"local": {"kind": self.kind, "url": self.url}}
        models = {"model": {"backend": "local", "model": self.model, "context": WINDOW} | entry}
        with serving({"backends": backends, "models": models} | (config or {})) as url, client(url) as through:
            yield through


@contextmanager
def run_ollama(store, settings=None, program=None):
    program = Path(program or os.environ.get("RAWGATE_TEST_OLLAMA") or programs.ollama()).absolute()
    with servers.ollama(program, store, settings) as url:
        yield Ollama(program, url, store)


@contextmanager
def run_llama_server(gguf, *flags, name="model"):
    """One slot of WINDOW tokens, unless `flags` say otherwise."""
    usual = ["--alias", name, "--ctx-size", str(WINDOW), "--parallel", "1", "--threads", str(THREADS), "--no-webui"]
    program = Path(os.environ.get("RAWGATE_TEST_LLAMA_SERVER") or programs.llama_server()).absolute()
    with servers.llama_server(program, gguf, [*usual, *flags]) as url:
        yield Served("llama-server", url, name)


def client(url):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0, timeout=300, http_client=direct)


def ask(client, content, **fields):
    """`content` is a user's text or a list of messages. Sampling is greedy, so that runs agree."""
    messages = [{"role": "user", "content": content}] if isinstance(content, str) else content
    return client.chat.completions.create(**{"model": "model", "messages": messages, "temperature": 0} | fields)
