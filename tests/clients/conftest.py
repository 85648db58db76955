import pytest

from clients.rig import MODEL, Reader, litellm_proxy, snippets, working
from support.backend import FakeModel, listening
from support.chat import Client
from support.gateway import serving


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("clients")


@pytest.fixture(autouse=True)
def nothing_leaves_loopback(home):
    yield
    if (log := home / "refused").exists():
        hosts = set(log.read_text().split())
        log.unlink()
        pytest.fail(f"A client tried to reach {hosts}.")


@pytest.fixture(scope="session")
def worker(home):
    with working(home) as worker:
        yield worker


@pytest.fixture(scope="package")
def shared():
    """One gateway for all, since the LiteLLM proxy is slow to start and keeps its address."""
    with listening(Reader(models={MODEL: FakeModel()})) as backend:
        config = {
            "backends": {"local": {"kind": "ollama", "url": backend.url}},
            "models": {MODEL: {"family": "qwen3", "context": 65_536}},
        }
        with serving(config) as url, Client(url, backend) as client:
            yield client


@pytest.fixture(scope="package")
def proxy(shared, home):
    with litellm_proxy(snippets("yaml")["LiteLLM proxy"].replace("http://127.0.0.1:11500", shared.url), home) as url:
        yield url
