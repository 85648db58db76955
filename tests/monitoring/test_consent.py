"""Calls that wait for approval, in Chromium."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from monitoring.programs import eventually
from support.approving import printed_link
from support.backend import Backend, listening
from support.chat import hermes, tool

pytestmark = pytest.mark.full

TOOLS = [tool("send_mail", {"type": "object"})]
MAIL = {"to": "<img src=x>\u202egro.elpmaxe", "body": " ".join(map(str, range(2000)))}
KEYS = [{"name": "agent", "key": "agent-key"}, {"name": "on-call", "key": "ops-key", "role": "operator"}]


@pytest.fixture(params=[[], KEYS[:1], KEYS], ids=["no keys", "a client's key", "a password"])
def gateway(request, start, capsys):
    gateway = start(approve=["send_*"], context=32768, config={"api_keys": request.param})
    gateway.headers["authorization"] = "Bearer agent-key"
    gateway.address = printed_link(capsys.readouterr().out) or gateway.url.replace("//", "//anyone:ops-key@") + "/"
    return gateway


@pytest.fixture
def linked(start, capsys):
    """Calls to the model `hasty` expire after three seconds."""
    models = {"m": {}, "hasty": {"model": "m", "approval_seconds": 3}}
    gateway = start(config={"defaults": {"family": "qwen2.5", "approve": ["send_*"]}, "models": models})
    gateway.address = printed_link(capsys.readouterr().out)
    return gateway


def waiting(gateway):
    return [call["id"] for call in gateway.get(f"{gateway.address}approvals").json()]


def hold(gateway, arguments, **fields):
    """The reply to come, and the selector of its card."""
    before = waiting(gateway)
    gateway.backend.play(hermes("send_mail", arguments), "It was not sent.")
    reply = ThreadPoolExecutor(1).submit(gateway.chat, tools=TOOLS, max_tokens=9000, **fields)
    [new] = eventually(lambda: set(waiting(gateway)) - set(before), "the call to wait")
    return reply, f"#{new}"


def decide(gateway, card, approve):
    """As someone in another browser would."""
    gateway.post(f"{gateway.address}approvals/{card[1:]}", json={"approve": approve}).raise_for_status()


def age_closed_cards(tab, seconds):
    tab.value(f"for (const card of document.querySelectorAll('.closed')) card.dataset.closedAt -= {seconds * 1000}")
    tab.refresh()


def until_armed(tab, card):
    tab.refresh()
    tab.until(f"document.querySelector('{card} button:enabled') != null")


def test_a_person_reads_the_whole_call_and_approves_or_refuses_it(gateway, tab):
    reply, card = hold(gateway, MAIL)
    tab.open(gateway.address)
    shown = tab.value(f"document.querySelector('{card} pre').innerText")
    assert json.loads(shown) == MAIL | {"to": "<img src=x>U+202Egro.elpmaxe"}
    until_armed(tab, card)
    tab.click(f"{card} [value=approve]")
    assert reply.result().calls == [("send_mail", MAIL)]
    by = "on-call" if "@" in gateway.address else "approver-link"
    tab.until(f"document.querySelector('{card} output').value == 'Approved by {by}.'")

    tab.until("document.querySelector('#requests summary') != null")
    tab.click("#requests summary")
    tab.follow("#requests a[href^='?conversation']")  # the page's own links keep the right to decide
    reply, card = hold(gateway, {"to": "depot"})  # this one comes in by a refresh
    until_armed(tab, card)
    tab.click(f"{card} [value=refuse]")
    assert (reply.result().calls, reply.result().text) == ([], "It was not sent.")
    tab.until(f"document.querySelector('#requests').textContent.includes('send_mail: refused by {by}')")
    assert tab.complaints == []


def test_a_refresh_moves_no_button_from_under_the_pointer(linked, tab):
    first, first_card = hold(linked, {"to": "a"})
    second, second_card = hold(linked, {"to": "b"})
    tab.resize(400, 2400)
    tab.open(linked.address)
    points = [tab.centre(f"{card} [value=approve]") for card in (first_card, second_card)]
    tab.point_at(points[1])
    decide(linked, first_card, True)  # someone else is quicker
    first.result()
    third, third_card = hold(linked, {"to": "c"})
    until_armed(tab, third_card)
    age_closed_cards(tab, 60)
    assert tab.centre(f"{second_card} [value=approve]") == points[1]
    for point in points:
        tab.click_at(point)
    assert second.result().calls == [("send_mail", {"to": "b"})]
    assert waiting(linked) == [third_card[1:]]
    tab.click(f"{third_card} [value=refuse]")
    assert third.result().calls == []


def test_waiting_calls_leave_the_results_in_view_and_closed_ones_shrink_and_go(linked, tab):
    linked.chat(user="ann")
    replies, cards = zip(*[hold(linked, {"to": name, "subject": "News"}) for name in "abc"], strict=True)
    for width in (380, 1280):
        tab.resize(width, 800)
        tab.open(f"{linked.address}?id=ann")
        assert tab.box("#requests time")["bottom"] < 800
    assert tab.texts("#waiting-count") == ["3 calls wait for approval"]

    until_armed(tab, cards[1])
    height = tab.box(".step")["height"]
    decide(linked, cards[0], False)
    replies[0].result()
    tab.refresh()
    # In one script, since the buttons soon wake again.
    aged = "document.querySelector('.closed').dataset.closedAt -= SHRINK_MS"
    assert tab.value(f"{aged}; refresh().then(() => document.querySelectorAll('.step button:enabled').length)") == 0
    assert tab.box(".step")["height"] < height / 2
    age_closed_cards(tab, 60)
    assert len(tab.texts(".step")) == 2

    for reply, card in zip(replies[1:], cards[1:], strict=True):
        decide(linked, card, True)
        reply.result()
    tab.refresh()
    age_closed_cards(tab, 60)
    assert tab.box("#consent")["height"] == 0


def test_calls_of_one_step_share_a_card_that_says_when_none_went_out(linked, tab):
    linked.backend.play(hermes("send_mail", {"to": "a"}) + hermes("send_mail", {"to": "b"}), "They were not sent.")
    reply = ThreadPoolExecutor(1).submit(linked.chat, tools=TOOLS)
    first, second = (f"#{name}" for name in eventually(lambda: waiting(linked), "the calls to wait"))
    tab.open(linked.address)
    [card] = tab.texts(".step")
    assert "2 calls of one step" in card
    assert tab.texts(".step a") == [], "the conversation has no step to show yet"
    until_armed(tab, first)
    tab.click(f"{first} [value=approve]")
    tab.until(f"document.querySelector('{first} output').value.includes('waits for the rest of its step')")
    tab.click(f"{second} [value=refuse]")
    assert reply.result().calls == []
    tab.refresh()
    assert tab.texts(".step output") == [
        "Approved by approver-link, but not sent. No call of this step went out.",
        "Refused by approver-link. No call of this step went out.",
    ]
    assert tab.texts("#requests .outcome") == ["approved, not sent", "refused"]

    reply, card = hold(linked, {"to": "c"})
    tab.refresh()
    assert len(tab.texts(".step a")) == 1
    decide(linked, card, True)
    reply.result()


def test_one_who_watches_sees_each_verdict_and_can_filter_by_it(linked, tab):
    tab.open(linked.address)
    for user, approve in (("approved", True), ("refused", False), ("expired", None)):
        reply, card = hold(linked, {"to": "a"}, user=user, model="hasty" if approve is None else "m")
        tab.refresh()
        if approve is not None:
            decide(linked, card, approve)
        reply.result()
        tab.refresh()
        assert tab.texts(f"{card} output")[0].startswith(user.capitalize())
        assert user in tab.texts("#requests details:first-child .tag")
    assert tab.texts("#requests .good .user-name") == ["approved"]
    finds = {"approval": ["expired", "refused", "approved"], "withheld": ["expired", "refused"]}
    for outcome in ("approved", "refused", "expired", *finds):
        tab.open(f"{linked.address}?outcome={outcome}")
        assert tab.texts("#requests .user-name") == finds.get(outcome, [outcome])


class Elsewhere(Backend):
    """A page on another port: the same site, so the browser sends its remembered password along."""

    def application(self):
        async def page(_):
            return web.Response(text="<iframe name=sink></iframe>", content_type="text/html")

        app = web.Application()
        app.router.add_get("/{anything:.*}", page)
        return app


FORGERIES = """async (url) => {
  const body = '{"approve": true}';
  const json = {"content-type": "application/json"};
  await fetch(url, {method: "POST", body, credentials: "include", headers: json}).catch(() => {});
  await fetch(url, {method: "POST", body, credentials: "include", headers: json, mode: "no-cors"}).catch(() => {});
  const form = document.createElement("form");
  Object.assign(form, {method: "POST", action: url, enctype: "text/plain", target: "sink"});
  form.append(Object.assign(document.createElement("input"), {name: '{"approve": true, "x": "', value: '"}'}));
  document.body.append(form);
  await new Promise((done) => { document.querySelector("iframe").onload = done; form.submit(); });
  window.tried = true;
}"""


def test_a_page_of_another_origin_cannot_decide(gateway, tab):
    reply, card = hold(gateway, {"to": "a"})
    with listening(Elsewhere()) as elsewhere:
        tab.open(gateway.address)
        tab.open(elsewhere.url)
        tab.until("document.querySelector('iframe') != null")
        target = gateway.address.replace("anyone:ops-key@", "")
        tab.value(f"void ({FORGERIES})('{target}approvals/{card[1:]}')")
        tab.until("window.tried")
        assert any("403" in str(complaint) for complaint in tab.complaints), "no forgery reached the gateway"
        assert waiting(gateway) == [card[1:]]
        tab.open(gateway.address)
        until_armed(tab, card)
        tab.click(f"{card} [value=refuse]")
        assert reply.result().calls == []
