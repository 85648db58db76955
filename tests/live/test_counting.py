"""Our token count against real servers' own."""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from json import dumps, loads

import httpx
import openai
import pytest

from counting.texts import varied
from live.ggufs import scripted
from live.rig import SMALL_MODEL, Served, ask, run_ollama

pytestmark = pytest.mark.full

ONE_THREAD = "PARAMETER num_thread 1"  # threads that wait for each other crawl on a busy machine


@pytest.fixture(scope="module")
def quick(gguf, tmp_path_factory):
    """Counts depend on the vocabulary alone, and one layer makes the prefill quick."""
    return scripted(gguf, tmp_path_factory.mktemp("quick") / "quick.gguf", ["."])


def disagreements(client, texts):
    """Sends each text twice, so that the second finds it in the server's cache."""
    found = []
    for text in texts:
        for state in ("cold", "cached"):
            headers = ask(client.with_raw_response, text, max_tokens=1).headers
            ours, theirs = (int(headers[f"x-rawgate-{side}-tokens"]) for side in ("expected", "reported"))
            counting, loss = headers["x-rawgate-counting"], headers.get("x-rawgate-context-loss")
            if ours != theirs or counting != "exact" or loss:
                found.append((text, state, ours, theirs, counting, loss))
    return found


@pytest.mark.parametrize("prompts", [6, 200])
def test_our_count_equals_the_servers(serve, gguf, quick, prompts):
    with (
        serve(f"counted:{prompts}", gguf if prompts < 10 else quick, ONE_THREAD, ("--threads", "1")) as served,
        served.gateway(family="smollm2") as gateway,
    ):
        assert disagreements(gateway, varied(200)[-prompts:]) == []


def test_our_count_equals_that_of_ollamas_own_engine_outside_long_runs(quick, tmp_path):
    with run_ollama(tmp_path, {"OLLAMA_NEW_ENGINE": "1"}) as server:
        served = Served("ollama", server.url, server.create(SMALL_MODEL.name, quick, ONE_THREAD))
        with served.gateway(family="smollm2") as gateway:
            found = disagreements(gateway, varied(200))
    # This engine merges equal pairs in no fixed order, so a run of one character may be off by a few tokens.
    for text, _, ours, theirs, counting, loss in found:
        assert re.search(r"(.)\1{4}", text), text
        assert (abs(ours - theirs) <= 5, counting, loss) == (True, "exact", None), text


@contextmanager
def truncating_relay(target, word):
    """Lets Ollama truncate, and gives prompts that hold `word` a small window."""

    class Relay(BaseHTTPRequestHandler):
        def forward(self):
            content = self.rfile.read(int(self.headers.get("content-length", 0)))
            if self.path == "/api/generate":
                body = {key: value for key, value in loads(content).items() if key not in ("truncate", "shift")}
                if word in body.get("prompt", ""):
                    body["options"]["num_ctx"] = 256
                content = dumps(body)
            reply = httpx.request(self.command, target + self.path, content=content, timeout=300, trust_env=False)
            self.send_response(reply.status_code)
            self.send_header("content-length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_prompt_that_ollama_truncates_is_refused(ollama):
    with truncating_relay(ollama.url, "zebra") as url, Served("ollama", url, SMALL_MODEL.name).gateway() as gateway:
        assert ask(gateway, "horse" + " cat" * 400, max_tokens=1).usage.prompt_tokens > 400
        with pytest.raises(openai.UnprocessableEntityError) as refusal:
            ask(gateway, "zebra" + " cat" * 400, max_tokens=1)
    assert refusal.value.code == "context_lost"
    assert refusal.value.response.headers["x-rawgate-context-loss"] == "backend"
