"""Calls that wait for approval, in Chromium."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from monitoring.browser import browsing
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


def waiting(gateway):
    return [call["id"] for call in gateway.get(f"{gateway.address}approvals").json()]


def hold(gateway, arguments):
    """The reply to come, and the selector of its card."""
    before = waiting(gateway)
    gateway.backend.play(hermes("send_mail", arguments), "It was not sent.")
    reply = ThreadPoolExecutor(1).submit(gateway.chat, tools=TOOLS, max_tokens=9000)
    [new] = eventually(lambda: set(waiting(gateway)) - set(before), "the call to wait")
    return reply, f"#{new}"


def until_armed(tab, card):
    tab.until(f"document.querySelector('{card} button:enabled') != null")


def test_a_person_reads_the_whole_call_and_approves_or_refuses_it(gateway, tmp_path):
    reply, card = hold(gateway, MAIL)
    with browsing(tmp_path) as tab:
        tab.open(gateway.address)
        shown = tab.value(f"document.querySelector('{card} pre').innerText")
        assert json.loads(shown) == MAIL | {"to": "<img src=x>U+202Egro.elpmaxe"}
        until_armed(tab, card)
        tab.click(f"{card} [value=approve]")
        assert reply.result().calls == [("send_mail", MAIL)]
        tab.until(f"document.querySelector('{card} output').value == 'Approved.'")

        tab.until("document.querySelector('#requests summary') != null")
        tab.click("#requests summary")
        tab.click("#requests a[href^='?conversation']")  # the page's own links keep the right to decide
        tab.until("document.querySelector('#conversation') != null")
        reply, card = hold(gateway, {"to": "depot"})  # this one comes in by a refresh
        until_armed(tab, card)
        tab.click(f"{card} [value=refuse]")
        assert (reply.result().calls, reply.result().text) == ([], "It was not sent.")
        by = "on-call" if "@" in gateway.address else "approver-link"
        tab.until(f"document.querySelector('#requests').textContent.includes('send_mail: refused by {by}')")
        assert tab.complaints == []


def test_a_refresh_moves_no_button_onto_another_call(start, tmp_path, capsys):
    gateway = start(approve=["send_*"])
    gateway.address = printed_link(capsys.readouterr().out)
    first, first_card = hold(gateway, {"to": "a"})
    second, second_card = hold(gateway, {"to": "b"})
    with browsing(tmp_path) as tab:
        tab.send("Emulation.setDeviceMetricsOverride", width=400, height=1000, deviceScaleFactor=1, mobile=False)
        tab.open(gateway.address)
        points = [tab.centre(f"{card} [value=approve]") for card in (first_card, second_card)]
        gateway.post(f"{gateway.address}approvals/{first_card[1:]}", json={"approve": True})  # someone else is quicker
        first.result()
        third, third_card = hold(gateway, {"to": "c"})
        until_armed(tab, third_card)
        assert [tab.centre(f"{card} [value=approve]") for card in (first_card, second_card)] == points
        for point in points:
            tab.click_at(point)
        assert second.result().calls == [("send_mail", {"to": "b"})]
        assert waiting(gateway) == [third_card[1:]]
        tab.click(f"{third_card} [value=refuse]")
        assert third.result().calls == []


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


def test_a_page_of_another_origin_cannot_decide(gateway, tmp_path):
    reply, card = hold(gateway, {"to": "a"})
    with browsing(tmp_path) as tab, listening(Elsewhere()) as elsewhere:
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
