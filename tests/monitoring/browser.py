"""Headless browsers: Chromium over its DevTools protocol, and Firefox over WebDriver BiDi."""

import asyncio
import itertools
import json
import os
import shutil
from contextlib import contextmanager, suppress

import aiohttp

from monitoring.programs import eventually, program

FLAGS = [
    *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"],
    *["--disable-background-networking", "--disable-component-update", "--remote-debugging-port=0"],
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # it will not start as root otherwise
]
FIREFOX_PREFERENCES = {  # it must reach nothing but the test's own servers
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Tab:
    """In Chromium."""

    def __init__(self, socket, run):
        self._socket, self._run, self._ids = socket, run, itertools.count(1)
        self.complaints = []  # exceptions, and what the content security policy refused

    def send(self, method, **params):
        self._run(self._socket.send_json({"id": (sent := next(self._ids)), "method": method, "params": params}))
        while (message := self._run(self._socket.receive_json(timeout=30))).get("id") != sent:
            if message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded"):
                self.complaints.append(message["params"])
        assert "result" in message, message
        return message["result"]

    def value(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def until(self, expression):
        eventually(lambda: self.value(expression), expression)

    def texts(self, selector):
        """What a person sees in each element, with single spaces."""
        texts = self.value(f"[...document.querySelectorAll({selector!r})].map(element => element.innerText)")
        return [" ".join(text.split()) for text in texts]

    def box(self, selector):
        return self.value(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def centre(self, selector):
        box = self.box(selector)
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def click(self, selector):
        self.value(f"document.querySelector({selector!r}).scrollIntoView({{block: 'nearest'}})")
        self.click_at(self.centre(selector))

    def click_at(self, point):
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def follow(self, selector):
        """Clicks, and waits for the page that this leads to."""
        self.value("window.isLeft = true")
        self.click(selector)
        self.until("!window.isLeft && document.readyState == 'complete'")

    def point_at(self, point):
        self.send("Input.dispatchMouseEvent", type="mouseMoved", **point)

    def resize(self, width, height):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def refresh(self):
        """The status page's own refresh, without the wait for its timer."""
        self.value("refresh()")

    def press(self, key, **more):
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key, text=key if len(key) == 1 else "", **more)
        self.send("Input.dispatchKeyEvent", type="keyUp", key=key)

    def open(self, url):
        self.send("Page.navigate", url=url)
        self.until("location.protocol == 'http:' && document.readyState == 'complete'")


class FirefoxTab(Tab):
    """It evaluates, opens and clicks. The rest is for Chromium alone."""

    def __init__(self, socket, run):
        super().__init__(socket, run)
        self.send("session.new", capabilities={})
        self._context = self.send("browsingContext.create", type="tab")["context"]

    def value(self, expression):
        as_json = f"(async () => JSON.stringify(await eval({json.dumps(expression)}) ?? null))()"
        reply = self.send("script.evaluate", expression=as_json, target={"context": self._context}, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def until(self, expression):
        def look():
            with suppress(AssertionError):  # a script fails when its page is left
                return self.value(expression)

        eventually(look, expression)

    def click_at(self, point):
        move = {"type": "pointerMove", "x": round(point["x"]), "y": round(point["y"])}
        actions = [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        mouse = {"type": "pointer", "id": "mouse", "actions": actions}
        self.send("input.performActions", context=self._context, actions=[mouse])

    def open(self, url):
        self.send("browsingContext.navigate", context=self._context, url=url, wait="complete")


@contextmanager
def browsing_in_firefox(folder):
    name = next(filter(shutil.which, ["firefox-esr", "firefox"]), "firefox-esr")
    profile = folder / "profile"
    profile.mkdir()
    lines = [f'user_pref("{key}", {json.dumps(value)});' for key, value in FIREFOX_PREFERENCES.items()]
    (profile / "user.js").write_text("\n".join(lines))
    port_file = profile / "WebDriverBiDiServer.json"

    async def connect(port):
        session = aiohttp.ClientSession()
        return session, await session.ws_connect(f"ws://127.0.0.1:{port}/session", max_msg_size=0)

    with (
        program(folder, name, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"),
        asyncio.Runner() as runner,
    ):
        address = eventually(lambda: port_file.exists() and port_file.read_text(), "Firefox's port")
        session, socket = runner.run(connect(json.loads(address)["ws_port"]))
        try:
            yield FirefoxTab(socket, runner.run)
        finally:
            runner.run(session.close())


@contextmanager
def browsing(folder):
    name = next(filter(shutil.which, ["chromium", "chromium-browser", "google-chrome"]), "chromium")
    port_file = folder / "profile" / "DevToolsActivePort"

    async def connect(port):
        session = aiohttp.ClientSession()
        page = await (await session.put(f"http://127.0.0.1:{port}/json/new?about:blank")).json()
        return session, await session.ws_connect(page["webSocketDebuggerUrl"], max_msg_size=0)

    with (
        program(folder, name, *FLAGS, f"--user-data-dir={port_file.parent}", "about:blank"),
        asyncio.Runner() as runner,
    ):
        port = eventually(lambda: port_file.exists() and port_file.read_text().split(), "Chromium's port")[0]
        session, socket = runner.run(connect(port))
        try:
            tab = Tab(socket, runner.run)
            tab.send("Runtime.enable")
            tab.send("Log.enable")
            yield tab
        finally:
            runner.run(session.close())
