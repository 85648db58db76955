"""Marking turns on the review page, in Chromium."""

import json

import pytest

from evaluation.logs import turn, write
from monitoring.browser import browsing
from rawgate.audit.marks import RightCall, read_marks
from support.approving import review_link

pytestmark = pytest.mark.full

CONTROL = 2  # among the protocol's modifiers
OPERATOR = {"name": "on-call", "key": "ops-key", "role": "operator"}


def until_at(tab, name):
    shown = "document.querySelector('#marking')?.dataset.turn ?? 'queue'"
    tab.until(f"document.readyState == 'complete' && ({shown}) == '{name}'")


def type_into(tab, selector, text):
    tab.click(selector)
    tab.value(f"document.querySelector('{selector}').select()")
    for character in text:
        tab.press(character)


@pytest.mark.parametrize("keys", [[], [OPERATOR]], ids=["the printed link", "a password"])
def test_a_person_marks_the_queue_with_keys(start, log, tmp_path, capsys, keys):
    parcel = turn("parcel", "Where is P-8?", [("track", {"code": "P-7"}, "Bergen")], "In Bergen.", conversation="p")
    write(*parcel, *turn("hello", "Hello.", [], "<img src=x>"), path=log)
    gateway = start(config={"audit_log": str(log), "api_keys": keys})
    address = review_link(capsys.readouterr().out) or gateway.url.replace("//", "//anyone:ops-key@") + "/review"
    with browsing(tmp_path) as tab:
        tab.send("Emulation.setDeviceMetricsOverride", width=1280, height=900, deviceScaleFactor=1, mobile=False)
        tab.open(address)
        tab.press("j")
        tab.press("Enter", windowsVirtualKeyCode=13)
        until_at(tab, "hello")
        assert tab.value("document.querySelector('.assistant .text').innerText") == "<img src=x>"
        tab.press("g", modifiers=CONTROL)
        tab.press("g", autoRepeat=True)
        tab.press("j")
        until_at(tab, "parcel")
        tab.press("j")
        until_at(tab, "hello")
        tab.press("w")  # a slip
        until_at(tab, "parcel")
        tab.press("k")
        until_at(tab, "hello")
        tab.press("g")
        until_at(tab, "parcel")
        assert tab.complaints == []

        type_into(tab, "#note", "wrong parcel, just look")
        tab.value("document.querySelector('#tool').focus()")
        tab.press("t")
        assert json.loads(tab.value("document.querySelector('#arguments').value")) == {"code": "P-7"}
        type_into(tab, "#arguments", '{"code": "P-8"')
        tab.click("[value=wrong]")
        tab.until("document.querySelector('output').value.includes('must be a JSON object')")
        tab.value("document.querySelector('#arguments').focus()")
        tab.press("}")
        tab.press("Escape")
        tab.press("w")
        until_at(tab, "queue")
        assert "Every turn is marked." in tab.value("document.body.innerText")

        tab.click("#saved a")  # marking it again keeps the note and the call
        until_at(tab, "parcel")
        tab.press("w")
        until_at(tab, "queue")

    marks = [mark for _, mark in read_marks(log)]
    wrong = ("parcel", "wrong", "wrong parcel, just look", (RightCall("track", {"code": "P-8"}),))
    expected = [("hello", "wrong", "", ()), ("hello", "good", "", ()), wrong, wrong]
    assert [(mark.requests[-1], mark.verdict, mark.note, mark.calls) for mark in marks] == expected
    assert {mark.by for mark in marks} == {"on-call" if keys else "approver-link"}
