import errno
import io
import json
import logging
import os
import stat
import threading
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from rawgate.audit.lines import read_lines
from rawgate.core.errors import ConfigError
from rawgate.core.events import Finish, Reply, Usage
from rawgate.core.record import Capture, Record, Tokens
from rawgate.core.request import Message, Request
from rawgate.protocols.chat import Chat
from rawgate.telemetry import audit, hub, recent
from rawgate.telemetry.chat_shape import request_fields
from support.chat import ASK, PARCEL, step, tool

SECRET = "the private words"
ASKED = Request(model="M", messages=(Message("user", (SECRET,)),))


def telemetry(path=None, capture=False, size=2**20):
    return closing(hub.Telemetry(capture=capture, audit_path=path, audit_bytes=size, audit_keep=2))


def record(request=ASKED, transcript=((SECRET, SECRET),), **fields):
    capture = Capture(request, list(transcript), Reply(SECRET, "", [], Finish("stop", Usage())))
    return Record("chat", **{"model": "m", "outcome": "ok", "capture": capture, **fields})


def value(watcher, name, **labels):
    return watcher.metrics.registry.get_sample_value(f"rawgate_{name}", labels)


def ids(path):
    return [json.loads(line)["record"]["request_id"] for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    ("fields", "level"),
    [
        ({}, "INFO"),
        ({"outcome": "disconnected"}, "INFO"),
        ({"outcome": "backend_error"}, "WARNING"),
        ({"losses": {"turn": "one\ntwo"}}, "WARNING"),
        ({"trips": {"repetition": "x" * 100_000}}, "WARNING"),
    ],
)
def test_a_request_is_one_short_json_line_without_private_text(caplog, fields, level):
    caplog.set_level(logging.INFO, "rawgate.requests")
    with telemetry(capture=True) as watcher:
        watcher.end(record(id="req_1", tokens=Tokens(expected=1231, reported=63), **fields))
    [line] = caplog.records
    assert (line.name, line.levelname) == ("rawgate.requests", level)
    assert json.loads(line.message).items() >= {"request_id": "req_1", "model": "m", "delta": 1168}.items()
    assert SECRET not in line.message and "\n" not in line.message and len(line.message) < 2000


def test_the_token_totals_take_only_requests_with_both_counts():
    with telemetry() as watcher:
        watcher.end(record(tokens=Tokens(expected=100, reported=60, window=200)))
        watcher.end(record(tokens=Tokens(expected=190, unverified=True, window=200)))
        watcher.end(record(tokens=Tokens(reported=7)))
    assert value(watcher, "prompt_tokens_expected_total", model="m") == 100
    assert value(watcher, "prompt_tokens_reported_total", model="m") == 60
    assert value(watcher, "prompt_unverified_total", model="m") == 1
    assert [value(watcher, "prompt_token_delta_bucket", model="m", le=le) for le in ("16.0", "64.0")] == [0, 1]
    assert [value(watcher, "window_use_ratio_bucket", model="m", le=le) for le in ("0.9", "1.0")] == [1, 2]


def test_each_word_of_a_record_is_counted():
    words = {"calls": ["valid", "valid"], "mending": ["retried"], "recoveries": ["bare"], "notices": {"trimmed": ""}}
    with telemetry() as watcher:
        watcher.end(record(losses={"template": ""}, trips={"tool_loop": ""}, **words))
    assert value(watcher, "context_loss_total", model="m", cause="template") == 1
    assert value(watcher, "context_loss_total", model="m", cause="backend") == 0
    assert value(watcher, "guard_trips_total", model="m", guard="tool_loop") == 1
    assert value(watcher, "tool_calls_total", model="m", outcome="valid") == 2
    assert value(watcher, "mending_total", model="m", step="retried") == 1
    assert value(watcher, "parser_recoveries_total", model="m", recovery="bare") == 1
    assert value(watcher, "notices_total", model="m", notice="trimmed") == 1
    assert value(watcher, "requests_in_flight", model="m") == 0


def test_a_backends_impossible_count_hides_no_loss_and_no_audit_entry(tmp_path):
    with telemetry(tmp_path / "audit") as watcher:
        watcher.end(record(id="a", tokens=Tokens(expected=9, reported=-1), losses={"backend": ""}))
    assert value(watcher, "context_loss_total", model="m", cause="backend") == 1
    assert ids(tmp_path / "audit") == ["a"]


def test_neither_traffic_nor_routine_nor_other_alarms_push_out_an_alarm(monkeypatch):
    monkeypatch.setattr(recent, "REQUESTS", 10)
    with telemetry(capture=True) as watcher:
        watcher.end(record(id="lost", losses={"backend": ""}, transcript=[("a" * 10**6 + "end", "")] * 9))
        watcher.end(record(id="loop", trips={"tool_loop": ""}))
        for _ in range(recent.ALARMS + 1):
            watcher.end(record(outcome="backend_error"))
            watcher.end(record(outcome="model_not_found"))
            watcher.end(record(trips={"greedy_thinking": "", "tool_allow_list": ""}, notices={"trimmed": ""}))
    alarms = [row for row in watcher.recent.rows() if row.alarm]
    assert [row.alarm for row in alarms] == ["backend_error"] * recent.ALARMS + ["tool_loop", "context_lost"]
    assert len(watcher.recent.rows()) == len(alarms) + 7
    assert len(alarms[-1].transcript) == recent.GENERATIONS
    prompt = alarms[-1].transcript[0][0]
    assert len(prompt) < recent.CHARACTERS + 100 and "characters left out" in prompt and prompt.endswith("end")


def test_what_the_page_keeps_is_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(recent, "REQUEST_BYTES", 2**20)
    with telemetry(capture=True) as watcher:
        for _ in range(100):
            watcher.end(record(transcript=[("🙂" * 16_000, "")]))
    assert len(watcher.recent.rows()) == 15


def test_the_audit_log_rotates_whole_entries_into_private_files(tmp_path):
    (path := tmp_path / "audit").touch(0o644)
    with telemetry(path, size=1) as watcher:
        for name in "abcd":
            watcher.end(record(id=name))
    files = sorted(tmp_path.iterdir())
    assert {file.name: ids(file) for file in files} == {"audit": ["d"], "audit.1": ["c"], "audit.2": ["b"]}
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    entry = json.loads(path.read_text())
    assert entry["version"] == 1
    assert entry["reply"] == {"message": {"role": "assistant", "content": SECRET}, "finish_reason": "stop"}


def test_an_existing_audit_log_is_kept_and_made_private(tmp_path):
    (path := tmp_path / "audit").touch(0o644)
    for name in "ab":
        with telemetry(path) as watcher:
            watcher.end(record(id=name))
    assert (ids(path), stat.S_IMODE(path.stat().st_mode)) == (["a", "b"], 0o600)


@pytest.mark.parametrize("name", ["missing/audit", ".", "pipe"])
def test_an_audit_path_that_cannot_be_used_is_refused_at_the_start(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ConfigError, match=r"audit_log\.path"):
        telemetry(tmp_path / name)


def test_a_full_disk_is_counted_and_logged_once_and_leaves_no_half_line(tmp_path, monkeypatch, caplog):
    class Filling(io.FileIO):
        def write(self, data):
            if b"unlucky" in bytes(data):
                super().write(data[:10])
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[:100])

    monkeypatch.setattr(audit, "FileIO", Filling)
    with telemetry(tmp_path / "audit") as watcher:
        for name in ("a", "unlucky", "unlucky", "b"):
            watcher.end(record(id=name))
    assert ids(tmp_path / "audit") == ["a", "b"]
    assert value(watcher, "log_entries_dropped_total", log="audit") == 2
    assert caplog.text.count("No space left") == 1


def test_a_stalled_disk_holds_up_no_request_and_only_so_much_memory(tmp_path, monkeypatch, caplog):
    freed, append = threading.Event(), audit._append
    monkeypatch.setattr(audit, "_append", lambda *arguments: freed.wait(20) and append(*arguments))
    monkeypatch.setattr(hub, "WAITING_AUDIT_BYTES", 250_000)
    with telemetry(tmp_path / "audit") as watcher:
        for name in "abcde":
            watcher.end(record(id=name, transcript=[("x" * 100_000, "")]))
        freed.set()
    assert ids(tmp_path / "audit") == ["a", "b"]
    assert value(watcher, "log_entries_dropped_total", log="audit") == 3
    assert caplog.text.count("dropping entries") == 1


def test_a_stalled_log_holds_up_no_request(monkeypatch):
    freed = threading.Event()
    monkeypatch.setattr(hub, "_log_line", lambda *_: freed.wait(20))
    monkeypatch.setattr(hub, "WAITING_LINES", 2)
    with telemetry() as watcher:
        for _ in range(5):
            watcher.end(record(outcome="backend_error"))
        freed.set()
    assert value(watcher, "log_entries_dropped_total", log="request") == 3


def test_an_entry_that_follows_a_torn_line_is_whole_and_can_be_read(tmp_path):
    path = tmp_path / "audit"
    path.write_bytes(b'{"version":1,"record":{"request_id":"\xe2\x82')
    with telemetry(path) as watcher:
        watcher.end(record(id="a"))
    torn, whole = path.read_bytes().splitlines()
    assert json.loads(whole)["record"]["request_id"] == list(read_lines(path))[-1].entry["record"]["request_id"] == "a"
    path.write_bytes(torn + whole)
    assert list(read_lines(path))[-1].entry["record"]["request_id"] == "a"


def test_a_callers_huge_integer_reaches_the_audit_log(tmp_path):
    request = Chat({"model": "m", "messages": ASK, "chat_template_kwargs": {"n": 2**70 + 1}}).request
    with telemetry(tmp_path / "audit") as watcher:
        watcher.end(record(request=request))
    assert json.loads((tmp_path / "audit").read_text())["request"]["chat_template_kwargs"] == {"n": 2**70 + 1}


def test_each_of_many_models_has_few_series_and_its_first_loss_is_an_increase():
    names = [*(f"m{number}" for number in range(500)), 'odd "\\n\n']

    def scrape():
        watcher.metrics.expect(names)
        text = watcher.metrics.exposition(names).decode()
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        series = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
        assert len(series) == len(samples) < 25 * len(names)
        loss = series["rawgate_context_loss_total", "turn", names[-1]]
        return loss, series["rawgate_guard_trips_total", "tool_loop", names[-1]]

    with telemetry() as watcher:
        assert scrape() == (0, 0)
        watcher.end(record(model=names[-1], losses={"turn": ""}))
        assert scrape() == (1, 0)


NAMED = {"type": "function", "function": {"name": "track"}}
PARTS = [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": "data:image/png;base64,iVBORw0K"}]


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [*ASK, *step("Lost.", arguments={"code": 2**70})], "tools": [tool(strict=True)]},
        {"messages": [{"role": "user", "content": [*PARTS, {"type": "input_audio"}]}]},
        {"messages": [*ASK, {"role": "assistant", "content": "Hm.", "reasoning": "Well."}, *ASK]},
        {"tools": [tool()], "tool_choice": NAMED, "parallel_tool_calls": False},
        {"tools": [tool()], "tool_choice": {"type": "allowed_tools", "allowed_tools": {"tools": [NAMED]}}},
        {"tools": [tool()], "tool_choice": "none"},
        {"max_reasoning_tokens": 100},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": PARCEL}}},
        {"response_format": {"type": "json_object"}, "stop": "x", "max_tokens": 5, "temperature": 0, "think": False},
    ],
)
def test_an_audited_request_decodes_to_the_original(fields):
    request = Chat({"model": "m", "messages": ASK, **fields}).request
    assert Chat(json.loads(json.dumps(request_fields(request)))).request == request
