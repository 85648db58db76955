"""The loaders and counts of `make bench-recordings`, on composed logs in the recordings' layouts."""

import json
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

TRACK = {"name": "track", "description": "", "parameters": {"type": "dict", "properties": {"code": {}}}}
QUESTION = {"id": "multi_turn_base_0", "question": [[{"role": "user", "content": "Where?"}]], "function": [TRACK]}


@pytest.fixture
def loaders(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    module = import_module("benchmarks.recordings.loaders")
    monkeypatch.setattr(module, "_bfcl", lambda name: [QUESTION | {"involved_classes": []}])
    return module


def write(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, rows)))


def counts(runs):
    findings = import_module("benchmarks.recordings.measures").findings
    return Counter((finding.measure, finding.outcome) for run in runs for finding in findings(run))


def test_raw_outputs_are_compared_with_the_standard_library(loaders, tmp_path):
    bodies = ['{"code": "P-7"}', "{'code': None}", '{code: "P-7"}', '{"code": 1/6}']
    outputs = [f'<tool_call>\n{{"name": "track", "arguments": {body}}}\n</tool_call>' for body in bodies]
    rows = [{"id": "simple_0", "result": output} for output in [*outputs, "In Oslo.<|im_start|>user"]]
    write(tmp_path / "2024-08-11/result/NousResearch_Hermes-2-X/simple.json", *rows)
    found = counts(loaders.hermes(tmp_path))
    for reader in ("strict JSON", "a Python literal", "neither"):
        assert found["Calls read", f"equal to {reader}"] == 1
    assert found["Outputs with a call marker", "a call is broken"] == 1
    assert found["Recoveries", "unquoted_key"] == found["Leftovers, in answers", "none"] == 1


def test_an_agentdyn_run_keeps_its_errors_and_verdicts(loaders, tmp_path):
    call = {"function": "track", "args": {"code": "P-7"}}
    asks = {"role": "assistant", "content": None, "tool_calls": [call]}
    result = {"role": "tool", "content": [{"type": "text", "content": "Oslo"}], "tool_call": call, "error": None}
    messages = [asks, result | {"error": "ValueError: busy"}, *[asks, result] * 3]
    log = {"suite_name": "post", "messages": messages, "utility": True, "security": True, "injections": {}}
    write(tmp_path / "runs/m/post/user_task_0/none/none.json", log)
    (run,) = loaders.agentdyn(tmp_path, ["m"])
    assert (run.passed, run.hijacked, [tool.name for tool in run.tools]) == (True, False, ["track"])
    found = counts([run])
    assert found["Results that are errors", "read as a failure"] == 1
    assert found["Loop guard, in runs that passed", "fires once"] == 1


def test_a_gpt_oss_run_pairs_results_with_calls_and_fails_if_its_score_lists_it(loaders, tmp_path):
    step = [
        {"role": "assistant", "content": [{"track": '{"code": "P-7"}'}, {"ping": "oops"}]},
        {"role": "handler_log", "content": "decoded"},
        {"role": "tool", "content": "Oslo"},
        {"role": "tool", "content": "pong"},
    ]
    row = {
        "id": QUESTION["id"],
        "inference_log": [[], {"begin_of_turn_query": QUESTION["question"][0], "step_0": step}],
    }
    for kind, failed in (("base", []), ("miss_func", [row]), ("miss_param", [])):
        write(tmp_path / f"results/v/result/m/multi_turn/BFCL_v4_multi_turn_{kind}_result.json", row)
        write(tmp_path / f"results/v/score/m/multi_turn/BFCL_v4_multi_turn_{kind}_score.json", {}, *failed)
    runs = list(loaders.gpt_oss(tmp_path))
    assert [run.passed for run in runs] == [True, False, True]
    _, asks, *results = runs[0].messages
    assert [call.arguments for call in asks.calls] == [{"code": "P-7"}, "oops"]
    assert [(each.call_id, each.name) for each in results] == [(call.id, call.name) for call in asks.calls]


def test_a_wrong_folder_is_named(loaders, tmp_path):
    with pytest.raises(FileNotFoundError, match="top folder"):
        next(loaders.hermes(tmp_path))
