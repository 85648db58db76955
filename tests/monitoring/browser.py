"""Headless Chromium, driven over its DevTools protocol."""

import asyncio
import itertools
import os
import shutil
from contextlib import contextmanager

import aiohttp

from monitoring.programs import eventually, program

FLAGS = [
    *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--no-proxy-server"],
    *["--disable-background-networking", "--disable-component-update", "--remote-debugging-port=0"],
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # it will not start as root otherwise
]


class Tab:
    def __init__(self, socket, run):
        self._socket, self._run, self._ids = socket, run, itertools.count(1)
        self.complaints = []  # exceptions, and what the content security policy refused

    def send(self, method, **params):
        self._run(self._socket.send_json({"id": (sent := next(self._ids)), "method": method, "params": params}))
        while (message := self._run(self._socket.receive_json(timeout=30))).get("id") != sent:
            if message.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded"):
                self.complaints.append(message["params"])
        return message["result"]

    def value(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def until(self, expression):
        eventually(lambda: self.value(expression), expression)

    def centre(self, selector):
        box = self.value(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def click(self, selector):
        self.value(f"document.querySelector({selector!r}).scrollIntoView({{block: 'nearest'}})")
        self.click_at(self.centre(selector))

    def click_at(self, point):
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def press(self, key, **more):
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key, text=key if len(key) == 1 else "", **more)
        self.send("Input.dispatchKeyEvent", type="keyUp", key=key)

    def open(self, url):
        self.send("Page.navigate", url=url)
        self.until("location.protocol == 'http:' && document.readyState == 'complete'")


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
