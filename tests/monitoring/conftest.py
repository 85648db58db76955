import pytest

from monitoring.browser import browsing

KEYS = [{"name": "agent", "key": "agent-key"}, {"name": "on-call", "key": "ops-key", "role": "operator"}]


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with browsing(tmp_path_factory.mktemp("chromium")) as tab:
        yield tab


@pytest.fixture
def tab(chromium):
    """A blank page of 1,280 by 800 pixels. The browser is shared, since it is slow to start."""
    chromium.send("Page.navigate", url="about:blank")
    chromium.resize(1280, 800)
    chromium.point_at({"x": 0, "y": 0})
    chromium.complaints.clear()
    return chromium


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.jsonl"


@pytest.fixture
def reviewing(start, log):
    """Starts a gateway with an audit log, and gives an operator's client."""

    def reviewing(**audit):
        gateway = start(config={"audit_log": {"path": str(log), **audit}, "api_keys": KEYS})
        gateway.headers["authorization"] = "Bearer ops-key"
        return gateway

    return reviewing
