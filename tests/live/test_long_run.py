"""A long agent run on real servers loses nothing, so none of the checks for loss may end it."""

import json
import os
from pathlib import Path

import pytest

from counting.texts import varied
from live.ggufs import scripted
from live.rig import Served, ask, run_ollama
from rawgate.models.meter import Meter
from support.chat import ASK, step, tool

pytestmark = pytest.mark.full

STEPS = int(os.environ.get("RAWGATE_TEST_STEPS", "12"))
WINDOW = 8192
SOURCE = Path(json.decoder.__file__).read_text()


def result(number):
    """Code, JSON and texts in many scripts, in turn."""
    texts = varied(3 * STEPS + 20)[3 * number :][:2]
    kinds = [SOURCE[150 * number :][:300], json.dumps({"step": number, "rows": texts}, indent=4), "\n".join(texts)]
    return kinds[number % 3]


def differences(client):
    """Our count less the server's, at each request. Every fifth step is also retried, and has a branch."""
    history = list(ASK)
    found = []
    for number in range(STEPS):
        grown = [*history, *step(result(number), f"call_{number}")]
        branch = [*history, *step("-" * 200, f"call_{number}")]
        for messages in [grown, branch, grown] if number % 5 == 4 else [grown]:
            headers = ask(client.with_raw_response, messages, tools=[tool()], max_tokens=2).headers
            assert "x-rawgate-context-loss" not in headers
            found.append(int(headers["x-rawgate-expected-tokens"]) - int(headers["x-rawgate-reported-tokens"]))
        history = grown
    tokens, counting = headers["x-rawgate-reported-tokens"], headers["x-rawgate-counting"]
    print(f"{len(found)} requests up to {tokens} tokens, {counting}: differences from {min(found)} to {max(found)}")
    return found


@pytest.fixture(scope="module")
def quick(gguf, tmp_path_factory):
    """Counts depend on the vocabulary alone, and one layer makes the prefill quick."""
    return scripted(gguf, tmp_path_factory.mktemp("quick") / "quick.gguf", ["Noted", "."])


@pytest.fixture(scope="module")
def roomy(serve, quick):
    with serve("long-run", quick, flags=("--ctx-size", str(WINDOW))) as served:
        yield served


def test_the_counts_agree_at_every_step(roomy):
    with roomy.gateway(family="qwen2.5", context=WINDOW) as gateway:
        assert set(differences(gateway)) == {0}


def test_a_count_that_can_only_be_estimated_raises_no_alarm(roomy, monkeypatch):
    monkeypatch.setattr(Meter, "_count_text", Meter._estimate)
    with roomy.gateway(family="qwen2.5", context=WINDOW) as gateway:
        assert any(differences(gateway))


def test_ollamas_own_engine_raises_no_alarm_where_it_splits_runs_differently(quick, tmp_path):
    with run_ollama(tmp_path, {"OLLAMA_NEW_ENGINE": "1"}) as server:
        served = Served("ollama", server.url, server.create("long-run", quick))
        with served.gateway(family="qwen2.5", context=WINDOW) as gateway:
            assert max(map(abs, differences(gateway))) <= 5 * STEPS
