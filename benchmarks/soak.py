"""Mixed traffic, clients that leave, reloads and a backend that is killed, against a real `rawgate serve`. Needs Linux.

Exits with 1 on a 500, a lost or crossed reply, a reload that did not take effect, a backend connection left open,
a request still in flight, or memory that is not flat. soak_incidents.py has what happens at the end.
"""

import argparse
import asyncio
import json
import math
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import aiohttp

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))

from soak_incidents import stop_while_calls_wait, wedge_twin  # noqa: E402

from monitoring.programs import free_address  # noqa: E402
from rawgate.telemetry.recent import REQUESTS  # noqa: E402
from robustness.soak_backend import text_for  # noqa: E402
from robustness.soak_clients import PATHS, read_reply, request_body  # noqa: E402

MODES = {"text": 40, "call": 30, "long": 2, "die": 4, "hang": 4, "leave": 20}
STAGES = ["connected", "in the head", "in the body", "waiting", "in the reply"]
MOST_AT_ONCE = 200
FLAT_MEGABYTES = 3


class Soak:
    def __init__(self, folder):
        self.address, self.backend_address, self.folder = free_address(), free_address(), folder
        self.twin_address = free_address()
        self.gateway = self.backend = self.twin = None
        self.reloads = Counter()
        self.outages = []  # [from, until]
        self.outcomes, self.faults, self.memory = Counter(), [], []

    async def get(self, address, path):
        async with aiohttp.request("GET", f"http://{address}{path}", timeout=aiohttp.ClientTimeout(20)) as reply:
            reply.raise_for_status()
            return await reply.text()

    async def await_route(self, address, path):
        async with asyncio.timeout(60):
            while True:
                with suppress(aiohttp.ClientError):
                    return await self.get(address, path)
                await asyncio.sleep(0.1)

    async def start_backend(self, address):
        command = [sys.executable, "-m", "robustness.soak_backend", address.partition(":")[2]]
        process = subprocess.Popen(command, cwd=TESTS)
        await self.await_route(address, "/state")
        return process

    def config(self, edition):
        """Every third has a changed backend, which gets new connections and opens its models again."""
        backend = {"kind": "ollama", "url": f"http://{self.backend_address}", "max_queue": 256 + edition // 3}
        return {
            "listen": self.address,
            "backends": {"local": backend, "twin": {"kind": "ollama", "url": f"http://{self.twin_address}"}},
            "defaults": {"family": "qwen2.5", "backend": "local"},
            # Stored responses fill their room, which is no leak. This one is full after the warm-up.
            "limits": {"stored_megabytes": 1},
            # Only a hang gets a short deadline, which would otherwise clear up whatever leaked.
            "models": {
                "hasty": {"model": "m", "timeout_seconds": 3, "heartbeat_seconds": 1},
                "paired": {"model": "m", "backend": ["local", "twin"], "stall_seconds": 1},
                "held": {"model": "m", "approve": ["track"]},
                "m": {},
            },
        }

    async def start_gateway(self):
        path = self.folder / "config.yaml"
        path.write_text(json.dumps(self.config(0)))
        with (self.folder / "log").open("w") as log:
            self.gateway = subprocess.Popen([sys.executable, "-m", "rawgate", "serve", "--config", path], stderr=log)
        await self.await_route(self.address, "/ready")

    async def backend_state(self):
        state = json.loads(await self.get(self.backend_address, "/state"))
        if state["overdue"]:
            self.faults.append(f"{state['overdue']} generations went on after their clients had left")
        return state

    async def kill_backend(self, times, every):
        for _ in range(times):
            await asyncio.sleep(every)
            await self.backend_state()
            self.outages.append(outage := [time.monotonic(), math.inf])
            self.backend.kill()
            self.backend.wait()
            self.backend = await self.start_backend(self.backend_address)
            outage[1] = time.monotonic()

    async def keep_reloading(self, times, every):
        """Every fifth config is one that cannot be used."""
        for edition in range(1, times + 1):
            await asyncio.sleep(every)
            is_bad = edition % 5 == 0
            config = {"modles": {}} if is_bad else self.config(edition)
            (self.folder / "config.yaml").write_text(json.dumps(config))
            self.gateway.send_signal(signal.SIGHUP)
            self.reloads["failed" if is_bad else "ok"] += 1
            while (await self.counted_reloads()).total() < edition:
                await asyncio.sleep(0.2)

    async def counted_reloads(self):
        metrics = await self.get(self.address, "/metrics")
        counts = re.findall(r'^rawgate_config_reloads_total\{outcome="(\w+)"\} (\d+)', metrics, re.M)
        return Counter({outcome: int(count) for outcome, count in counts})

    async def watch_memory(self):
        while True:
            pages = int(Path(f"/proc/{self.gateway.pid}/statm").read_text().split()[1])
            self.memory.append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)
            await asyncio.sleep(1)

    async def request(self, session, dice, mode=None, model="m"):
        mode = mode or dice.choices(list(MODES), list(MODES.values()))[0]
        path, nonce = dice.choice(PATHS), f"n{dice.getrandbits(48):012x}"
        stream, started = mode == "long" or dice.random() < 0.6, time.monotonic()
        try:
            if mode == "leave":
                outcome = await self.leave(path, nonce, stream, dice.choice(STAGES))
            else:
                body = request_body(path, "hasty" if mode == "hang" else model, f"nonce={nonce} mode={mode}", stream)
                status, text = await self.post(session, path, body, slowly=mode == "long")
                excused = any(begin <= time.monotonic() and started <= end for begin, end in self.outages)
                outcome = judge(status, text, read_reply(path, text), nonce, mode, excused)
            self.outcomes[outcome] += 1
        except (Fault, aiohttp.ClientError, OSError, ValueError, KeyError) as error:
            self.faults.append(f"{path} {mode} stream={stream}: {error!r:.400}")

    async def post(self, session, path, body, slowly):
        async with session.post(f"http://{self.address}{path}", json=body, read_bufsize=1024) as reply:
            data, until = b"", time.monotonic() + 5 * slowly
            while time.monotonic() < until and not reply.content.at_eof():
                data += await reply.content.read(200)
                await asyncio.sleep(0.25)
            return reply.status, (data + await reply.content.read()).decode()

    async def leave(self, path, nonce, stream, stage):
        prompt = f"nonce={nonce} mode={'silent' if stage == 'waiting' else 'endless'}"
        body = json.dumps(request_body(path, "m", prompt, stream or stage == "in the reply"))
        message = f"POST {path} HTTP/1.1\r\nhost: {self.address}\r\ncontent-length: {len(body)}\r\n\r\n{body}"
        reader, writer = await asyncio.open_connection(*self.address.split(":"))
        try:
            writer.write(message[: {"connected": 0, "in the head": 30, "in the body": -20}.get(stage)].encode())
            if stage == "in the reply" and b" 500 " in await asyncio.wait_for(reader.readline(), 60):
                raise Fault("status 500")
            await asyncio.sleep(random.Random(nonce).choice([0, 0.002, 0.02, 0.5]))
        finally:
            writer.transport.abort()
        return f"client left: {stage}"

    async def fill_history(self):
        """What the gateway keeps of past requests grows up to its limit, which is no leak."""
        dice = random.Random(0)
        async with aiohttp.ClientSession() as session:
            for _ in range(REQUESTS // 50):
                await asyncio.gather(*(self.request(session, dice, "call") for _ in range(50)))
        self.outcomes.clear()

    async def traffic(self, seconds, rate, seed, reload_seconds):
        dice, room = random.Random(seed), asyncio.Semaphore(MOST_AT_ONCE)
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(60)
        ) as session:
            async with asyncio.TaskGroup() as group:
                began, kills = time.monotonic(), max(int(seconds / 40), 1)
                group.create_task(self.kill_backend(kills, seconds / (kills + 2)))
                if reload_seconds:
                    group.create_task(self.keep_reloading(int(seconds / (reload_seconds + 0.5)), reload_seconds))
                for number in range(int(seconds * rate)):
                    await asyncio.sleep(began + number / rate - time.monotonic())
                    await room.acquire()
                    task = group.create_task(self.request(session, random.Random(dice.random())))
                    task.add_done_callback(lambda _: room.release())
                    if time.monotonic() > began + seconds:
                        break
            await self.request(session, dice, "call")  # no outage can excuse this one

    async def settle(self):
        await asyncio.sleep(3)
        gauges = re.findall(r"^rawgate_requests_in_flight\S* (\S+)", await self.get(self.address, "/metrics"), re.M)
        await asyncio.sleep(8)  # idle connections close after three seconds
        left = {
            "requests in flight": sum(map(float, gauges)) if gauges else math.nan,
            "backend connections": (await self.backend_state())["connections"],
            "tracebacks in the log": (log := (self.folder / "log").read_text()).count("Traceback"),
        }
        counted = await self.counted_reloads()
        if counted != self.reloads:
            self.faults.append(f"the reloads should have been {self.reloads}, and were {counted}")
        for name, count in left.items():
            print(f"{count:8g}  {name} at the end")
            if count:
                self.faults.append(f"{count:g} {name}" + (f"\n{log[-3000:]}" if "log" in name else ""))

    def judge_memory(self):
        """The first quarter is for warming up."""
        size = len(self.memory) // 4
        quarters = [statistics.median(self.memory[size * n : size * (n + 1)]) for n in range(4)]
        print("resident MB by quarter:", ", ".join(f"{value:.1f}" for value in quarters))
        if quarters[3] - quarters[1] > FLAT_MEGABYTES:
            self.faults.append(f"memory grew by {quarters[3] - quarters[1]:.1f} MB")


class Fault(Exception):
    pass


def judge(status, body, reading, nonce, mode, excused):
    """The outcome's name. `excused` says that the backend was down during the request."""
    if status == 500 or "internal_error" in body or "rawgate failed" in body:
        raise Fault(f"rawgate failed: {body}")
    expected = "" if mode == "call" else text_for(nonce, mode)
    if not expected.startswith(reading.text):
        raise Fault(f"crossed reply: {reading}")
    if reading.error:
        if status in (200, 502, 503) and excused:
            return "error: the backend was down"
        if status in {"die": (200, 502), "hang": (200, 422)}.get(mode, ()):
            return f"error: the backend was told to {mode}"
        raise Fault(f"lost reply: {status} {reading.error}")
    arguments = json.loads(reading.arguments or "null")
    whole = reading.text == expected and arguments == ({"code": nonce} if mode == "call" else None)
    if mode in ("die", "hang") or not (status == 200 and reading.finished and whole):
        raise Fault(f"a wrong reply passed for a sound one: {reading}")
    return f"exact reply: {mode}"


async def run(soak, options):
    soak.backend = await soak.start_backend(soak.backend_address)
    soak.twin = await soak.start_backend(soak.twin_address)
    await soak.start_gateway()
    await soak.fill_history()  # each of its requests has a limit of its own
    async with asyncio.timeout(options.seconds + 360):
        watcher = asyncio.create_task(soak.watch_memory())
        await soak.traffic(options.seconds, options.rate, options.seed, options.reload_seconds)
        watcher.cancel()
        await wedge_twin(soak)
        await soak.settle()
        await stop_while_calls_wait(soak)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--rate", type=float, default=15, help="requests a second")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--reload-seconds", type=float, default=2, help="between reloads; 0 for none")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that our processes end with us
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Path(folder))
        try:
            asyncio.run(run(soak, options))
        finally:
            for process in filter(None, (soak.gateway, soak.backend, soak.twin)):
                process.kill()
                process.wait()
    for outcome, count in sorted(soak.outcomes.items()):
        print(f"{count:8}  {outcome}")
    soak.judge_memory()
    events = f"{len(soak.outages)} backend kills, {soak.reloads.total()} reloads ({soak.reloads['failed']} refused)"
    print(f"{soak.outcomes.total()} requests, {events}, {len(soak.faults)} faults")
    print(*soak.faults[:20], sep="\n")
    return bool(soak.faults)


if __name__ == "__main__":
    sys.exit(main())
