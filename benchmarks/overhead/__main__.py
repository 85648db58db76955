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
from itertools import count, pairwise
from pathlib import Path

import aiohttp
import uvloop
from benchmarks.overhead import workloads
from benchmarks.overhead.proxies import KEY, Process, rawgate_config, started

import rawgate
from rawgate.config import parse
from rawgate.server.run import running

ROUNDS, STREAM_ROUNDS = 15, 3
Body = Callable[[int], bytes]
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
        if response.status != status or not (sound or status != 200):
            raise SystemExit(f"{url} answered {response.status}: {bytes(reply[-500:])!r}")
        if status == 200 and response.headers.get("x-rawgate-counting", "exact") != "exact":
            raise SystemExit("rawgate is not counting with a tokenizer.")
        return arrivals

    async def milliseconds(self, proxy: Process, make: Body, times: int) -> float:
        bodies = [make(next(_numbers)) for _ in range(times)]
        before = proxy.cpu()
        for body in bodies:
            await self.send(proxy.url, body)
        await asyncio.sleep(0.15)  # logs are written after the reply
        return (proxy.cpu() - before) / times * 1e3

    async def streams(self, proxy: Process, many: int) -> list[list[float]]:
        async def one(number: int) -> list[float]:
            await asyncio.sleep(number / many / workloads.TOKENS_A_SECOND)  # so that tokens do not come in step
            return await self.send(proxy.url, workloads.stream(number))

        return await asyncio.gather(*map(one, range(many)))

    async def token_microseconds(self, proxy: Process) -> float:
        before = proxy.cpu()
        await self.streams(proxy, 32)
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
        loads: list[tuple[str, Body, int, float]] = [("Small request, ms", workloads.small, 200, 1 / 10)]
        loads += [
            (f"100 KB for `{m}`, ms", partial(workloads.large, model=m), 30, 1 / 4) for m in ("qwen3.5", "gemma4")
        ]
        for work, make, times, target in loads:
            met.append(
                report(work, await compare(proxies, partial(client.milliseconds, make=make, times=times)), target)
            )
        met.append(
            report("A streamed token, µs", await compare(proxies, client.token_microseconds, STREAM_ROUNDS), 1 / 7)
        )
        lean = {name: proxy for name, proxy in proxies.items() if name != "litellm"}
        met.append(
            report("256 streams, median s", await compare(lean, client.stream_seconds, STREAM_ROUNDS), 1.15, "relay")
        )
        cpu = [await client.milliseconds(ours, partial(workloads.large, times=times), 20) for times in (1, 10)]
        for what, (once, tenfold) in (("CPU, ms", cpu), ("memory, MB", await client.peak_megabytes(backend))):
            met.append(report(f"Ten times the history: {what}", {"rawgate": tenfold, "once": once}, 12, "once"))
        print(f"\nLongest gap in a stream beside a 20 MB request: {await client.longest_gap(ours):.0f} ms")
    return all(met)


if __name__ == "__main__":
    compileall.compile_dir(Path(rawgate.__file__).parent, quiet=1)  # as pip does for an installed package
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(started("mock", folder)).url
        start = partial(started, folder=folder, backend=url, litellm=sys.argv[1])
        processes = {name: stack.enter_context(start(name)) for name in ("rawgate", "litellm", "relay")}
        sys.exit(not uvloop.run(main(processes, url)))
