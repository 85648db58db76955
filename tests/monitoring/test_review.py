"""The review page and its marks, without a browser."""

import html
import json
import re

import pytest

from evaluation.logs import entry, history, turn, write
from monitoring.programs import eventually
from rawgate.audit import index, turns
from rawgate.audit.marks import add_mark, marks_path, new_mark
from rawgate.audit.search import Query, Search
from rawgate.server.status import PAGE_ROWS
from support.approving import review_link
from support.chat import ASK, hermes, step, tool

STEP = ("track", {"code": "P-7"}, "Bergen")
OPERATOR = {"name": "on-call", "key": "ops-key", "role": "operator"}
CLIENT = {"name": "agent", "key": "agent-key"}


def listed(gateway, **query):
    return re.findall(r'class="row [^>]*turn=([\w.]+)"', gateway.get("/review", params=query).text)


def counts(gateway):
    found = re.findall(r"<dt>([\w ]+)</dt><dd><a[^>]*>(\d+)", gateway.get("/review").text)
    return {name: int(count) for name, count in found}


def text_of(gateway, **query):
    body = gateway.get("/review", params=query).text.partition("<body>")[2].partition("<script>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def mark(gateway, name, verdict="good", **fields):
    return gateway.post("/review/marks", json={"turn": name, "verdict": verdict, **fields})


def marks(log):
    return [json.loads(line) for line in marks_path(log).read_text().splitlines()]


def append(log, *entries):
    with log.open("a") as file:
        file.writelines(json.dumps(each) + "\n" for each in entries)


def hello(name, **record):
    return turn(name, f"Hello, {name}.", [], "Hi.", **{"conversation": name} | record)[0]


def test_a_real_conversation_is_read_and_marked_after_a_restart(reviewing, log):
    gateway = reviewing()
    gateway.backend.play(hermes(), "It is in Bergen.")
    first = gateway.chat(tools=[tool()]).headers["x-request-id"]
    last = gateway.chat([*ASK, *step("At Bergen depot.")], tools=[tool()]).headers["x-request-id"]
    eventually(lambda: listed(gateway) == [last], "the turn")

    gateway = reviewing()
    shown = r'parcel P-7.*Call track { "code": "P-7" } Result of track At Bergen depot\. Model It is in Bergen\.'
    assert re.search(shown, text_of(gateway, turn=first))
    calls = [{"name": "track", "arguments": '{"code": 12345678901234567890123}'}]
    assert mark(gateway, last, "wrong", note="the other parcel", calls=calls).status_code == 200
    [found] = Search([log]).turns(Query(marked="wrong"))
    assert (found.mark.by, found.mark.note, found.mark.requests) == ("on-call", "the other parcel", (first, last))
    assert found.mark.calls[0].arguments == {"code": 12345678901234567890123}
    assert "Marked wrong by on-call" in text_of(reviewing(), turn=last)


def test_alarms_come_first_and_then_the_newest(reviewing, log):
    mended = turn("mended", "Where?", [STEP], "Here.")
    mended[0]["record"]["guards"] = {"tool_loop": "It called twice."}
    routine = hello("routine", guards={"max_steps": "As set."})
    write(
        hello("lost", losses={"backend": "Cut."}), *mended, routine, hello("slip", outcome="model_not_found"), path=log
    )
    append(log, hello("plain"), hello("counted", protocol="count_tokens"))
    gateway = reviewing()
    assert listed(gateway) == ["lost", "mended", "plain", "slip", "routine"]
    assert "Guard tool_loop It called twice. Call track" in text_of(gateway, turn="mended")

    mark(gateway, "lost", "good")
    mark(gateway, "plain", "good")
    mark(gateway, "lost", "wrong")  # the first was a slip
    assert listed(gateway) == ["mended", "slip", "routine"]
    assert (listed(gateway, marked="good"), listed(gateway, marked="wrong")) == (["plain"], ["lost"])
    assert counts(gateway) == {"Unmarked": 3, "With alarms": 1, "Good": 1, "Wrong": 1}
    assert [each["verdict"] for each in marks(log)] == ["good", "good", "wrong"]


def test_a_long_queue_has_pages(reviewing, log):
    names = [f"t{number}" for number in range(PAGE_ROWS + 2)]
    write(*map(hello, names), path=log)
    gateway = reviewing()
    assert listed(gateway) + listed(gateway, page=2) == names[::-1]


def test_each_turn_of_a_chat_has_its_own_mark(reviewing, log):
    first = turn("a", "Where is P-7?", [STEP], "In Bergen.")
    twin = turn("twin", "Where is P-7?", [STEP], "No idea.")
    second = turn("b", "And now?", [], "Gone.", before=history(first))
    write(*first, *twin, *second, path=log)
    gateway = reviewing()
    mark(gateway, "a", "good", note="as it should be")
    mark(gateway, "twin", "wrong")
    shown = text_of(gateway, conversation="c")
    assert re.search(r"Turn 1 good .*In Bergen\. Note: as it should be Turn 2 .*And now\? Model Gone\.", shown)
    assert listed(gateway, turn="a") == ["twin", "b"]


def test_a_chat_has_the_reasoning_and_the_errors_that_the_client_did_not_send_back(reviewing, log):
    called, answered = turn("a", "Where is P-7?", [STEP], "In Bergen.")
    called["reply"] = {"message": called["reply"]["message"] | {"reasoning": "I need the tool."}}
    failed = entry("failed", answered["request"]["messages"], None, outcome="invalid_output")
    write(
        called,
        failed | {"error": "It was markup.", "generations": [{"prompt": "", "output": "<x>"}]},
        answered,
        path=log,
    )
    shown = text_of(reviewing(), turn="a")
    assert re.search(r"I need the tool\. Call track.*Bergen Ended as invalid_output It was markup.*<x> Model In", shown)


def test_a_result_is_named_after_its_own_call_where_ids_repeat(reviewing, log):
    write(*turn("a", "Tell the depot.", [STEP, ("mail", {}, "Sent.")], "Done."), path=log)
    log.write_text(log.read_text().replace('"a1"', '"a0"'))
    assert re.search("Result of track Bergen.*Result of mail Sent", text_of(reviewing(), turn="a"))


def test_markup_stays_text(reviewing, log):
    markup = "\"'></textarea><img src=x>"
    before = [{"role": "system", "content": markup}, {"role": markup, "content": markup}]
    entries = turn(markup, markup, [(markup, {markup: markup}, markup)], markup, before, model=markup, key=markup)
    entries[-1]["request"]["tools"] = [tool(markup)]
    entries[-1]["record"]["guards"] = {markup: markup}
    entries[-1]["reply"]["message"]["reasoning"] = markup
    entries[-1]["reply"]["message"]["tool_calls"] = [{"function": {"name": markup, "arguments": markup}}]
    write(*entries, path=log)
    gateway = reviewing()
    calls = [{"name": markup, "arguments": json.dumps({"a": markup})}]
    assert mark(gateway, markup, "wrong", note=markup, calls=calls).status_code == 200
    for query in ({"marked": "wrong"}, {"turn": markup, "after": markup}, {"turn": markup * 2}):
        reply = gateway.get("/review", params=query)
        assert "&lt;img" in reply.text
        assert "<img" not in reply.text
        assert "\"'>" not in reply.text
        assert "default-src 'none'" in reply.headers["content-security-policy"]


@pytest.mark.parametrize(
    ("keys", "key", "status", "has_link"),
    [
        ([], "", 403, True),
        (["plain-key"], "plain-key", 403, True),
        ([CLIENT], "agent-key", 403, True),
        ([CLIENT, OPERATOR], "agent-key", 403, False),
        (["plain-key", OPERATOR], "plain-key", 403, False),
        ([CLIENT, OPERATOR], "", 401, False),
        ([CLIENT, OPERATOR], "ops-key", 200, False),
        ([OPERATOR], "ops-key", 200, False),
    ],
)
def test_only_an_operator_or_the_printed_link_reads_and_marks(start, log, capsys, keys, key, status, has_link):
    write(hello("a"), path=log)
    gateway = start(config={"audit_log": str(log), "api_keys": keys})
    gateway.headers["x-api-key"] = key
    replies = [gateway.get("/review"), gateway.get("/review?turn=a"), mark(gateway, "a")]
    assert [reply.status_code for reply in replies] == [status] * 3
    assert ('href="review"' in gateway.get("/").text, marks_path(log).exists()) == (status == 200,) * 2
    link = review_link(capsys.readouterr().out)
    assert bool(link) == has_link
    if link:
        assert "Hello, a." in gateway.get(link).text
        gateway.post(f"{link}/marks", json={"turn": "a", "verdict": "good"})
        assert marks(log)[0]["by"] == "approver-link"


def test_without_an_audit_log_there_is_no_review(start, capsys):
    gateway = start(config={"api_keys": [OPERATOR]})
    gateway.headers["x-api-key"] = "ops-key"
    gateway.chat()
    for reply in (gateway.get("/review"), mark(gateway, "a")):
        assert (reply.status_code, "the audit log is off" in reply.text) == (404, True)
    assert 'href="review' not in gateway.get("/").text
    start()
    assert review_link(capsys.readouterr().out) == ""


def test_the_status_page_links_to_a_requests_turn_and_to_a_conversation(reviewing):
    gateway = reviewing()
    gateway.backend.play("In Porto.")
    name = gateway.chat(prompt_cache_key="a&b").headers["x-request-id"]
    eventually(lambda: listed(gateway), "the turn")
    links = re.findall(r'href="(review\?[^"]+)"', gateway.get("/", params={"conversation": "a&b"}).text)
    assert links == ["review?conversation=a%26b", f"review?turn={name}"]
    assert all("In Porto." in gateway.get(f"/{link}").text for link in links)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"sec-fetch-site": "same-origin"}, 200),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"content-type": "text/plain"}, 403),
    ],
)
def test_a_browsers_password_marks_only_from_the_gateways_own_page(reviewing, log, headers, status):
    write(hello("a"), path=log)
    body = {"turn": "a", "verdict": "good"}
    reply = reviewing().post("/review/marks", json=body, headers=headers, auth=("anyone", "ops-key"))
    assert (reply.status_code, marks_path(log).exists()) == (status, status == 200)


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        ({"turn": "nothing"}, 404, "does not have a turn"),
        ({"turn": "a.0"}, 400, "has gone on"),
        ({"verdict": "fine"}, 400, "`verdict`"),
        ({"by": "another"}, 400, "unknown field `by`"),
        ({"note": "x" * 2**20}, 413, "larger than"),
        ({"calls": [{"name": "trak"}]}, 400, "no tool named `trak`"),
        ({"calls": [{"name": "track", "arguments": "{code"}]}, 400, "must be a JSON object"),
        ({"calls": [{"name": "track", "arguments": "[1]"}]}, 400, "must be a JSON object"),
        ({"calls": [{"name": "track", "arguments": '{"a":' * 200 + "1" + "}" * 200}]}, 400, "levels deep"),
        ({"calls": [{"name": "track"}], "verdict": "good"}, 400, "Only a wrong turn"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_slip_marks_nothing(reviewing, log, fields, status, message):
    write(*turn("a", "Where is P-7?", [STEP], "In Bergen."), path=log)
    reply = reviewing().post("/review/marks", json={"turn": "a", "verdict": "wrong"} | fields)
    assert (reply.status_code, marks_path(log).exists()) == (status, False)
    assert message in reply.json()["error"]["message"]


def test_a_bad_address_says_why(reviewing):
    gateway = reviewing()
    queries = ("turn=nothing", "conversation=nothing", "page=0", "page=x", "marked=fine", "page=99&after=nothing")
    assert [gateway.get(f"/review?{query}").status_code for query in queries] == [404, 404, 400, 400, 400, 200]


def test_marks_that_cannot_be_read_or_written_are_an_error(reviewing, log):
    write(hello("a"), path=log)
    gateway = reviewing()
    marks_path(log).write_text('{"version": 2}\n')
    for reply in (gateway.get("/review"), gateway.get("/review")):
        assert (reply.status_code, "only version 1 of marks" in reply.text) == (500, True)
    marks_path(log).unlink()
    marks_path(log).symlink_to(log.parent / "no" / "folder")
    reply = mark(gateway, "a")
    assert (reply.status_code, "cannot be written" in reply.text) == (500, True)


def test_a_marked_turn_outlasts_rotation_and_an_unmarked_one_goes(reviewing, log):
    gateway = reviewing(max_megabytes=0.0001, keep=1)  # one entry a file

    def ask(words):
        name = gateway.chat([{"role": "user", "content": words}]).headers["x-request-id"]
        eventually(lambda: name in listed(gateway), "the turn")
        return name

    kept, gone = ask("Keep me."), ask("Lose me.")
    assert mark(gateway, kept).status_code == 200
    later = [ask("Third."), ask("Fourth.")]
    for each in (gateway, reviewing()):
        assert (listed(each), listed(each, marked="good")) == (later[::-1], [kept])
        assert "Keep me." in text_of(each, turn=kept)
        assert each.get("/review", params={"turn": gone}).status_code == 404
    assert mark(gateway, kept, "wrong").status_code == 200
    assert (listed(gateway, marked="good"), listed(gateway, marked="wrong")) == ([], [kept])


def test_each_line_is_read_once_also_across_a_rotation(reviewing, log, monkeypatch):
    read = []
    monkeypatch.setattr(index, "entry_in", lambda line, real=index.entry_in: read.append(line) or real(line))
    called, answered = turn("a", "Where is P-7?", [STEP], "In Bergen.")
    write(hello("b"), called, path=log)
    gateway = reviewing()
    assert listed(gateway) == ["b", "a.0"]
    log.rename(f"{log}.1")
    line = json.dumps(answered)
    log.write_text(line[:50])
    assert listed(gateway) == ["b", "a.0"]
    log.write_text(line + "\ntorn\n")
    assert listed(gateway) == listed(gateway) == ["b", "a"]
    assert "Lines that could not be read: 1." in text_of(gateway)
    assert len(read) == 4


def test_it_follows_files_that_others_change(reviewing, log):
    a, b, c = map(hello, "abc")
    write(a, b, c, path=log)
    gateway = reviewing()
    assert listed(gateway) == ["c", "b", "a"]
    add_mark(log, new_mark("good", ["c"], c))  # as the command does
    write(a, c, hello("d"), path=log)  # one conversation is erased
    assert listed(gateway) == ["d", "a"]
    log.unlink()
    marks_path(log).unlink()
    assert set(counts(gateway).values()) == {0}


def test_the_index_is_bounded_and_traffic_pushes_no_alarm_out(reviewing, log, monkeypatch):
    monkeypatch.setattr(index, "REQUESTS", 2)
    write(hello("alarm", outcome="tool_loop"), *map(hello, "abcd"), path=log)
    gateway = reviewing()
    assert listed(gateway) == ["alarm", "d", "c"]
    assert "Older turns are neither listed nor counted" in text_of(gateway)


def test_only_so_many_turns_wait_for_their_next_request(log, monkeypatch):
    monkeypatch.setattr(turns, "_MOST_OPEN", 2)
    a, b, c = (turn(name, name, [STEP], "Done.") for name in "abc")
    write(a[0], b[0], c[0], a[1], b[1], c[1], path=log)
    assert [found.requests for found in Search([log]).turns(Query())] == [["a.0"], ["a"], ["b.0", "b"], ["c.0", "c"]]
