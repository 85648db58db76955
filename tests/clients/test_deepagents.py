"""A real deepagents team on a model that writes Gemma 4's format, behind an Ollama that strips its markers."""

import re
import secrets

import pytest

from clients.rig import MODEL, Reader
from support.backend import FakeModel, count_tokens

pytestmark = [pytest.mark.full, pytest.mark.parametrize("protocol", ["responses", "chat"])]

TOPICS = ["markets", "science", "sport", "weather"]
WINDOW = 24_000


def gemma(start, script):
    model = FakeModel(architecture="gemma4", modelfile="PARSER gemma4\n")
    backend = Reader(version="0.32.5", models={MODEL: model})
    backend.follow(script)
    return start(backend, config={"models": {MODEL: {"context": WINDOW}}})


def call(name, **arguments):
    pairs = ",".join(f'{key}:<|"|>{value}<|"|>' for key, value in arguments.items())
    return f"<|tool_call>call:{name}{{{pairs}}}<tool_call|>"


def results(prompt):
    return re.findall(r'<\|tool_response>response:\w+\{value:<\|"\|>(.*?)<\|"\|>\}', prompt, re.DOTALL)


def role(prompt):
    return re.search(r"You are the ([\w-]+)\.", prompt)[1]


def staff(prompt):
    """Everything that it passes on is read from the prompt."""
    seen, name = results(prompt), role(prompt)
    if name == "publisher":
        article = re.search(r"Publish this: (.*?)<turn\|>", prompt, re.DOTALL)[1]
        return f"Published as {seen[0]}." if seen else call("publish", article=article)
    if name != "editor":
        return f"Report: {seen[0]}" if seen else call("search", topic=re.search(r"Look into (\w+)", prompt)[1])
    if not seen:
        return "".join(call("task", description=f"Look into {t}.", subagent_type=f"{t}-researcher") for t in TOPICS)
    if len(seen) == len(TOPICS):
        return call("task", description="Publish this: " + "\n\n".join(seen), subagent_type="publisher")
    return seen[-1]


def test_an_editor_hears_back_from_four_researchers_and_a_publisher(start, worker, stream, protocol):
    gateway = gemma(start, staff)
    findings = {topic: f'{topic}: "{secrets.token_hex(4)}", {{up: 3%}}\nin Zürich' for topic in TOPICS}
    done, _ = worker.run("deep_agent.newsroom", gateway.url, stream=stream, protocol=protocol, findings=findings)

    reports = [f"Report: {finding}" for finding in findings.values()]
    article = "\n\n".join(reports)
    receipt = f"Published as edition-{len(article)}."
    assert (sorted(done["searched"]), done["published"], done["answer"]) == (TOPICS, [article], receipt)
    prompts = gateway.backend.prompts
    assert (role(prompts[-1]), results(prompts[-1])) == ("editor", [*reports, receipt])
    assert len(prompts) == 3 + 2 * 5  # no retry, by the client or by the gateway


def test_on_overflow_deepagents_summarises_and_goes_on(start, worker, stream, protocol):
    def script(prompt):
        if "<|tool>" not in prompt:
            return "In short, the parcel is " + re.search(r"P-\d+", prompt)[0]
        if seen := results(prompt):
            return f"It is in {seen[0]}."
        return call("track", code=re.search(r"In short, the parcel is (P-\d+)", prompt)[1], days=3)

    gateway = gemma(start, script)
    history = [{"role": "user", "content": "My parcel is P-4711."}]
    for turn in range(30):
        history.append({"role": "assistant", "content": f"Answer {turn}. " + "It may be on its way. " * 24})
        history.append({"role": "user", "content": f"Question {turn}: where is it?"})
    answer, runs = worker.run("deep_agent.carry_on", gateway.url, stream=stream, protocol=protocol, messages=history)

    assert [run["arguments"] for run in runs] == [{"code": "P-4711", "days": 3}]
    assert answer == f"It is in {runs[0]['result']}."
    summary, *later = gateway.backend.prompts
    assert "Answer 0." in summary
    assert [("Answer 0." in prompt, "Question 29" in prompt) for prompt in later] == [(False, True)] * 2
    assert max(map(count_tokens, gateway.backend.prompts)) < WINDOW
