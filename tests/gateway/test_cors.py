import pytest

from support.chat import ASK

ALLOWED = "access-control-allow-origin"


@pytest.mark.parametrize("config", [{}, {"api_keys": ["a-long-enough-key"]}], ids=["no keys", "keys"])
@pytest.mark.parametrize(
    ("origin", "path", "is_allowed"),
    [
        ("http://localhost:3000", "/v1/chat/completions", True),
        ("vscode-webview://a", "/api/chat", True),
        ("https://example.com", "/v1/chat/completions", False),
        ("null", "/api/chat", False),
        ("http://localhost:3000", "/approvals/a", False),
        ("http://localhost:3000", "/", False),
    ],
)
def test_only_allowed_pages_pass_a_preflight_and_only_for_models(start, config, origin, path, is_allowed):
    asking = {"origin": origin, "access-control-request-method": "POST", "access-control-request-headers": "x-api-key"}
    response = start(config=config).options(path, headers=asking)
    assert response.headers.get(ALLOWED) == (origin if is_allowed else None)


@pytest.mark.parametrize(("origin", "status"), [("http://localhost:3000", 200), ("https://example.com", 403)])
def test_only_an_allowed_page_may_read_a_reply(start, stream, origin, status):
    body = {"model": "m", "messages": ASK, "stream": stream}
    response = start().post("/v1/chat/completions", json=body, headers={"origin": origin})
    assert (response.status_code, ALLOWED in response.headers) == (status, status == 200)
