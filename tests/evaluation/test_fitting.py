"""`rawgate eval --fit`, through a gateway before a scripted model."""

import json
import re
from pathlib import Path

import pytest
import yaml

from rawgate.commands.evaluation.fitting import halves
from rawgate.commands.evaluation.threshold import Weighed, best_threshold
from rawgate.config import parse
from rawgate.suites.loading import load
from support.backend import Backend, Output
from support.chat import hermes, tool

TOOLS = [tool(), tool("ship")]


def task(number, prompt, *names):
    calls = [{"name": name} for name in names]
    return {"id": number, "prompt": f"{prompt} {number}", "tools": TOOLS, "expect": {"calls": calls}}


@pytest.fixture
def fit(start, rawgate):
    gateway = start(Backend("llama-server"))

    def fit(tasks, model):
        Path("suite.jsonl").write_text("\n".join(map(json.dumps, tasks)))
        gateway.backend.play(model)
        return rawgate("eval", "suite.jsonl", "--fit", "--model", "m", "--url", gateway.url)

    fit.backend = gateway.backend
    return fit


def config_in(done):
    written = yaml.safe_load(done.out.partition("Add this to the config:")[2])
    assert parse(written).models["m"]
    return written["models"]["m"]


def eager(prompt):
    """It always calls, but less surely where it should not."""
    if prompt.endswith("No"):
        return Output(", I cannot.")
    sure = 0.999 if "Find parcel" in prompt else 0.9
    return Output(hermes(), scores={"<tool_call>": {"<tool_call>": sure, "No": 1 - sure}})


def test_a_threshold_is_found_and_a_second_run_asks_nothing_again(fit):
    tasks = [task(n, "Sing song") if n % 4 else task(n, "Find parcel", "track") for n in range(28)]
    done = fit(tasks, eager)
    assert (done.status, config_in(done)) == (0, {"min_call_probability": 0.99})
    assert re.search(r"better: .* on 14 tasks", done.out)
    assert fit(tasks, eager).out == done.out
    assert not any("Find parcel" in prompt for prompt in fit.backend.prompts)


def lost_among_tools(prompt):
    return Output(hermes("track" if prompt.count('"parameters"') > 20 else "ship"))


def test_tool_search_is_chosen_where_it_helps(fit):
    tools = [*TOOLS, *(tool(f"other_{number}") for number in range(20))]
    done = fit([task(n, "Ship box", "ship") | {"tools": tools} for n in range(16)], lost_among_tools)
    assert config_in(done) == {"tool_search": True}


def test_no_config_is_printed_where_nothing_helps(fit):
    done = fit([task(n, "Send box", "ship") for n in range(16)], hermes())
    assert (done.status, "Nothing helped" in done.out, "models:" in done.out) == (0, True, False)


def test_tasks_with_the_same_question_stay_in_one_half(tmp_path):
    path = tmp_path / "suite.jsonl"
    path.write_text("\n".join(json.dumps(task(n, "") | {"prompt": f"Box {n // 2}"}) for n in range(32)))
    first, second = ({each.messages[-1]["content"] for each in half} for half in halves(load(path)))
    assert (len(first), len(second), first & second) == (8, 8, set())


def test_a_small_suite_is_refused(fit):
    assert "at least 12" in fit([task(n, "Sing") for n in range(11)], eager).err


def test_another_server_is_refused(rawgate, server):
    Path("suite.jsonl").write_text("\n".join(json.dumps(task(n, "Sing")) for n in range(12)))
    done = rawgate("eval", "suite.jsonl", "--fit", "--model", "m", "--url", server.url)
    assert (done.status, "is no rawgate" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("tasks", "low", "high"),
    [
        ([(0.9990, 0, 1), (0.9992, 0, 1), (0.9999, 1, 0)], 0.9992, 0.9999),
        ([(0.5, 1, 0), (0.6, 0, 1), (0.7, 0, 1), (0.9, 1, 0), (0.95, 0, 1), *[(0.99, 1, 0)] * 2], 0.7, 0.9),
        ([(0.5, 0, 1), (0.6, 1, 0), *[(0.7, 0, 1)] * 9], 0.5, 0.6),
        ([(0.5, 0, 1)], 0.5, 1),
    ],
)
def test_the_threshold_lies_between_the_tasks_that_it_parts(tasks, low, high):
    assert low < best_threshold([Weighed(*each) for each in tasks]) < high


def test_there_is_no_threshold_where_none_gains():
    assert best_threshold([Weighed(0.5, 1, 0), Weighed(0.9, 0, 1), Weighed(1.0, 0, 1)]) is None
