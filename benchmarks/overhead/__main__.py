"""Runs every workload on each proxy and prints the table. Exits with 1 if a target is missed."""

import asyncio
import compileall
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from itertools import count, islice, pairwise
from pathlib import Path

import aiohttp
import uvloop
from benchmarks.overhead import workloads
from benchmarks.overhead.proxies import KEY, MODELS, Process, rawgate_config, started

import rawgate
from rawgate.config import parse
from rawgate.server.run import running

ROUNDS = 9
STREAM_ROUNDS = 3
GAP_ROUNDS = 5
Body = Callable[[int], bytes]
_LEAST_PIECES = 8  # of a streamed call
_LOG_SECONDS = 0.25  # logs are written after the reply
_numbers = count()


class Client:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def send(self, url: str, body: bytes, status: int = 200) -> list[float]:
        """When each part of the reply arrived. A wrong reply ends the run, since it would be a cheap one."""
        arrivals, reply = [time.monotonic()], bytearray()
        async with self._session.post(f"{url}/v1/chat/completions", data=body) as response:
            async for block in response.content.iter_any():
                arrivals.append(time.monotonic())
                reply += block
        sound = reply.endswith(b"[DONE]\n\n") if body.endswith(b'"stream": true}') else b"src/main.py" in reply
        if workloads.STREAM_CALL.encode() in body[:200]:
            sound = sound and reply.count(b"data: ") > _LEAST_PIECES
        if b'data: {"error"' in reply:
            sound = False
        if response.status != status or not (sound or status != 200):
            raise SystemExit(f"{url} answered {response.status}: {bytes(reply[-500:])!r}")
        if status == 200 and response.headers.get("x-rawgate-counting", "exact") != "exact":
            raise SystemExit("rawgate is not counting with a tokenizer.")
        return arrivals

    async def milliseconds(self, proxy: Process, make: Body, times: int, earlier: Body | None = None) -> float:
        """`earlier` makes a request that goes before each, and is not measured."""
        numbers = list(islice(_numbers, times))
        bodies = [make(number) for number in numbers]
        if earlier:
            for number in numbers:
                await self.send(proxy.url, earlier(number))
            await asyncio.sleep(_LOG_SECONDS)
        before = proxy.cpu()
        for body in bodies:
            await self.send(proxy.url, body)
        await asyncio.sleep(_LOG_SECONDS)
        return (proxy.cpu() - before) / times * 1e3

    async def streams(self, proxy: Process, many: int, make: Body = workloads.stream) -> list[list[float]]:
        async def one(number: int) -> list[float]:
            await asyncio.sleep(number / many / workloads.TOKENS_A_SECOND)  # so that tokens do not come in step
            return await self.send(proxy.url, make(number))

        return await asyncio.gather(*map(one, range(many)))

    async def token_microseconds(self, proxy: Process, make: Body = workloads.stream) -> float:
        before = proxy.cpu()
        await self.streams(proxy, 32, make)
        return (proxy.cpu() - before) / 32 / workloads.STREAM_TOKENS * 1e6

    async def stream_seconds(self, proxy: Process) -> float:
        return statistics.median(arrivals[-1] - arrivals[0] for arrivals in await self.streams(proxy, 256))

    async def longest_gap(self, proxy: Process) -> float:
        """Of a stream, in milliseconds, while a request of 20 MB is read and refused."""
        huge = workloads.large(0, times=230)
        stream = asyncio.create_task(self.send(proxy.url, workloads.stream(0)))
        await asyncio.sleep(0.3)
        await self.send(proxy.url, huge, status=400)
        return max(later - earlier for earlier, later in pairwise((await stream)[1:])) * 1e3

    async def peak_megabytes(self, backend: str) -> list[float]:
        """Python's allocations for one request, with the gateway in this process."""
        peaks = []
        async with running(parse(rawgate_config(backend) | {"listen": "0"})) as url:
            for times in (1, 1, 10):
                body = workloads.large(next(_numbers), times=times)
                tracemalloc.start()
                await self.send(url, body)
                peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
                tracemalloc.stop()
        return peaks[1:]


async def compare(
    proxies: dict[str, Process], measure: Callable[[Process], Awaitable[float]], times: int = ROUNDS
) -> dict[str, float]:
    """The median of rounds in which the proxies take turns, so that a busy moment touches them alike."""
    rounds = [{name: await measure(proxy) for name, proxy in proxies.items()} for _ in range(times)]
    return {name: statistics.median(each[name] for each in rounds) for name in proxies}


def report(work: str, figures: dict[str, float], target: float, against: str = "litellm") -> bool:
    ratio = figures["rawgate"] / figures[against]
    cells = [f"{figures[name]:.3g}" if name in figures else "" for name in ("rawgate", "litellm", "relay")]
    print(
        f"| {work} | {' | '.join(cells)} | {ratio:.3f} | {target:.3g} | {'met' if ratio <= target else 'MISSED'} |",
        flush=True,
    )
    return ratio <= target


async def main(proxies: dict[str, Process], backend: str) -> bool:
    headers = {"authorization": f"Bearer {KEY}", "content-type": "application/json"}
    async with aiohttp.ClientSession(
        headers=headers, connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
    ) as session:
        client, ours = Client(session), proxies["rawgate"]
        for proxy in proxies.values():
            await client.milliseconds(proxy, workloads.small, 20)
        print("| Work | rawgate | LiteLLM | Relay | Ratio | Target | |\n|---|--:|--:|--:|--:|--:|---|")
        met = [
            report("Start-up CPU, s", {name: proxy.startup for name, proxy in proxies.items()}, 1 / 10),
            report("Idle memory, MB", {name: proxy.megabytes() for name, proxy in proxies.items()}, 1 / 3),
        ]
        requests = client.milliseconds
        loads: list[tuple[str, Callable[[Process], Awaitable[float]], int, float]] = [
            ("Small request, ms", partial(requests, make=workloads.small, times=100), ROUNDS, 1 / 10),
            (
                "The next step of 100 KB, ms",
                partial(requests, make=workloads.large, times=20, earlier=workloads.step_before),
                ROUNDS,
                1 / 4,
            ),
        ]
        for model in MODELS:
            new = partial(requests, make=partial(workloads.large, model=model), times=20)
            loads.append((f"100 KB, all new, for `{model}`, ms", new, ROUNDS, 1 / 4))
        repeating = partial(requests, make=workloads.repeating, times=20)
        loads.append(("100 KB, all new, of one call repeated, ms", repeating, ROUNDS, 1 / 4))
        for what, make in (("text", workloads.stream), ("arguments", workloads.streamed_call)):
            tokens = partial(client.token_microseconds, make=make)
            loads.append((f"A streamed token of {what}, µs", tokens, STREAM_ROUNDS, 1 / 10))
        for work, measure, rounds, target in loads:
            met.append(report(work, await compare(proxies, measure, rounds), target))
        lean = {name: proxy for name, proxy in proxies.items() if name != "litellm"}
        met.append(
            report("256 streams, median s", await compare(lean, client.stream_seconds, STREAM_ROUNDS), 1.15, "relay")
        )
        cpu = [await client.milliseconds(ours, partial(workloads.large, times=times), 20) for times in (1, 10)]
        for what, (once, tenfold) in (("CPU, ms", cpu), ("memory, MB", await client.peak_megabytes(backend))):
            met.append(report(f"Ten times the history: {what}", {"rawgate": tenfold, "once": once}, 12, "once"))
        gaps = await compare({"rawgate": ours}, client.longest_gap, GAP_ROUNDS)
        met.append(report("The longest pause beside 20 MB, ms, against 50", gaps | {"limit": 50}, 1, "limit"))
    return all(met)


if __name__ == "__main__":
    compileall.compile_dir(Path(rawgate.__file__).parent, quiet=1)  # as pip does for an installed package
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(started("mock", folder)).url
        start = partial(started, folder=folder, backend=url, litellm=sys.argv[1])
        processes = {name: stack.enter_context(start(name)) for name in ("rawgate", "litellm", "relay")}
        sys.exit(not uvloop.run(main(processes, url)))
