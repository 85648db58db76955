import re
import subprocess

import pytest

from clients.rig import ROOT, environment, program, snippets
from support.chat import hermes

pytestmark = pytest.mark.full

SNIPPETS = snippets("python")


def assistant(prompt):
    if "Say hello." in prompt:
        return "Hello there."
    if not (found := re.search(r"\d+ degrees in Oslo", prompt)):
        return hermes("weather", {"city": "Oslo"})
    answer = f"It is {found[0]}."
    return hermes("final_answer", {"answer": answer}) if '"name": "final_answer"' in prompt else answer


@pytest.mark.parametrize("client", SNIPPETS)
def test_a_snippet_runs_as_it_stands(shared, home, client):
    shared.backend.follow(assistant)
    script = home / "snippet.py"
    script.write_text(SNIPPETS[client].replace("http://127.0.0.1:11500", shared.url))
    command = [program(".venv-clients", "python"), script]
    done = subprocess.run(command, env=environment(home), cwd=home, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    expected = "It is 17 degrees in Oslo." if "weather" in SNIPPETS[client] else "Hello there."
    prints = SNIPPETS[client].count("print(")
    assert done.stdout.splitlines()[-prints:] == [expected] * prints


def test_the_table_gives_the_pinned_version_of_every_client_with_a_snippet():
    rows = dict(re.findall(r"^\| \[([^]]+)\]\S+ \| ([\d.]+) \|", (ROOT / "docs/clients.md").read_text(), re.M))
    assert rows.keys() == {*SNIPPETS, "LiteLLM proxy"}
    for client, version in rows.items():
        pins = ROOT / "tests/clients" / ("litellm.txt" if client == "LiteLLM proxy" else "clients.txt")
        assert re.search(rf"^{client.split()[0].lower()}(-slim)?=={version}$", pins.read_text(), re.M)
