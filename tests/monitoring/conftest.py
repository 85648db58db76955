import pytest

KEYS = [{"name": "agent", "key": "agent-key"}, {"name": "on-call", "key": "ops-key", "role": "operator"}]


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
