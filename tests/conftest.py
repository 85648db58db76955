import gc
import os
import signal
from contextlib import ExitStack

import pytest

from support.backend import Backend, listening
from support.chat import Client
from support.gateway import serving

os.environ.update(OLLAMA_NO_CLOUD="1", LITELLM_LOCAL_MODEL_COST_MAP="True")

# Under nohup or in a background job these are ignored. A child would inherit that, but it does not inherit a handler.
for number in (signal.SIGHUP, signal.SIGINT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


gc.set_threshold(20_000)  # as `rawgate serve` does


def pytest_collection_finish():
    """Thousands of collected tests would otherwise be walked at every full collection of garbage."""
    gc.freeze()


@pytest.fixture
def start():
    """Starts a gateway in front of a scripted backend. Keywords are the entry of its model, `m`."""
    with ExitStack() as stack:

        def start(backend=None, config=None, upstream=None, **entry):
            backend = stack.enter_context(listening(backend or Backend()))
            settings = {
                "backends": {"local": {"kind": backend.kind, "url": backend.url, **(upstream or {})}},
                "models": {"m": {"family": "qwen2.5", **entry}},
            }
            url = stack.enter_context(serving(settings | (config or {})))
            return stack.enter_context(Client(url, backend))

        yield start


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture(params=["ollama", "llama-server"])
def kind(request):
    return request.param
