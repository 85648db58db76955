"""Real SDKs in their default configuration, told only the address and a key."""

import json

import pytest

from clients.rig import ClientError, depot
from support.backend import Output
from support.chat import hermes

pytestmark = pytest.mark.full

PARCEL = {"code": 'P-7 "Zürich"\n', "days": 3}
THOUGHT = "<think>\nThe label will tell.\n</think>\n\n"
PROXIED = ["openai_chat", "openai_responses", "anthropic_sdk"]
DIRECT = [*PROXIED, "litellm_sdk", "openai_agents", "langchain_agent", "deep_agent", "pydantic_agent", "ollama_sdk"]
ROUTES = [*DIRECT, *(f"{client}+proxy" for client in PROXIED)]


@pytest.fixture
def run(request, worker, shared, stream):
    def run(route, function, script):
        client, _, via = route.partition("+")
        url = request.getfixturevalue("proxy") if via else shared.url
        # A model that is made to continue a begun answer has no room to think.
        shared.backend.follow(lambda prompt: THOUGHT * prompt.endswith("assistant\n") + script(prompt))
        return worker.run(f"{client}.{function}", url, stream=stream)

    return run


def offers(prompt, name):
    return f'"name": "{name}"' in prompt


def clerk(prompt):
    if not depot(prompt):
        return hermes("track", PARCEL)
    answer = f"It is in {depot(prompt)}."
    return hermes("final_answer", {"answer": answer}) if offers(prompt, "final_answer") else answer


def coder(prompt):
    code = f"final_answer('It is in {depot(prompt)}.')" if depot(prompt) else f"print(track(**{PARCEL!r}))"
    return f"Thought: one step.\n<code>\n{code}\n</code>"


def describer(prompt):
    tools = [name for name in ("Parcel", "final_result") if offers(prompt, name)]
    return hermes(tools[0], PARCEL) if tools else json.dumps(PARCEL)


def assert_one_round(answer, runs, prompts):
    assert [run["arguments"] for run in runs] == [PARCEL]
    assert [depot(prompt) for prompt in prompts] == [None, runs[0]["result"]]
    assert answer == f"It is in {runs[0]['result']}."


@pytest.mark.parametrize("route", ROUTES)
def test_a_client_runs_the_tool_and_the_model_reads_its_result(run, shared, route):
    answer, runs = run(route, "tool_loop", clerk)
    first, second = shared.backend.prompts
    assert_one_round(answer, runs, [first, second])
    assert offers(first, "track")
    assert hermes("track", PARCEL) in second
    assert f"<tool_response>\n{runs[0]['result']}\n</tool_response>" in second


@pytest.mark.parametrize("route", ROUTES)
def test_a_client_gets_a_structured_answer(run, shared, route):
    assert run(route, "structured", describer) == (PARCEL, [])
    [prompt] = shared.backend.prompts
    assert "Days until it arrives" in prompt


@pytest.mark.parametrize(("function", "script"), [("tool_loop", clerk), ("code_loop", coder)], ids=["calls", "code"])
def test_smolagents_runs_the_tool_and_the_model_reads_its_result(run, shared, function, script):
    assert_one_round(*run("smol_agent", function, script), shared.backend.prompts)


def test_smolagents_gets_a_structured_step(run, shared):
    step = json.dumps({"thought": "I know it.", "code": f"final_answer({PARCEL!r})"})
    assert run("smol_agent", "structured", lambda _: step) == (PARCEL, [])
    [prompt] = shared.backend.prompts
    assert '"required": ["thought", "code"]' in prompt


@pytest.mark.parametrize("client", DIRECT)
def test_a_client_raises_rather_than_take_a_broken_stream_for_the_answer(worker, shared, client):
    shared.backend.follow(lambda _: Output(THOUGHT + "The parcel is in the", end=None))
    with pytest.raises(ClientError, match="The backend `local`"):
        worker.run(f"{client}.tool_loop", shared.url, stream=True)
