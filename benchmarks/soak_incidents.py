"""What happens to the soak's gateway after its traffic: a server wedges, and then it is stopped while calls wait."""

import asyncio
import json
import random

import aiohttp

from robustness.soak_clients import PATHS, read_reply, request_body

_CONVERSATIONS = 40
_RECOVERY_SECONDS = 30
_EXIT_SECONDS = 10


async def wedge_twin(soak):
    """Every request must get its exact reply, and only the first round may wait for the wedged server."""
    dice = random.Random(1)

    async def reaching_twin():
        before = json.loads(await soak.get(soak.twin_address, "/state"))["requests"]
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(soak.request(session, dice, "text", "paired") for _ in range(_CONVERSATIONS)))
        return json.loads(await soak.get(soak.twin_address, "/state"))["requests"] - before

    async def state():
        return json.loads(await soak.get(soak.address, "/ready"))["backends"]["twin"]

    await reaching_twin()
    await soak.get(soak.twin_address, "/wedge")
    first = await reaching_twin()
    second = await reaching_twin()
    while_wedged = await state()
    await soak.get(soak.twin_address, "/wedge")
    async with asyncio.timeout(_RECOVERY_SECONDS):
        while await state() != "ok":
            await asyncio.sleep(0.2)
    afterwards = await reaching_twin()
    print(
        f"of {_CONVERSATIONS} requests, the wedged server got {first}, then {second}, and {afterwards} once it worked"
    )
    if not first or second or not afterwards or while_wedged != "down":
        soak.faults.append(f"the wedged server was not passed over and taken back; /ready said {while_wedged}")


async def stop_while_calls_wait(soak):
    """Each client must get an error and no call, and the gateway must exit promptly."""
    ways = [(path, stream) for path in PATHS for stream in (False, True)]
    async with aiohttp.ClientSession() as session:
        bodies = [(path, request_body(path, "held", "nonce=n1 mode=call", stream)) for path, stream in ways]
        asking = asyncio.gather(*(soak.post(session, path, body, slowly=False) for path, body in bodies))
        async with asyncio.timeout(_RECOVERY_SECONDS):
            while len(json.loads(await soak.get(soak.address, "/approvals"))) < len(ways):
                await asyncio.sleep(0.1)
        soak.gateway.terminate()
        async with asyncio.timeout(_EXIT_SECONDS):
            replies = await asking
            while soak.gateway.poll() is None:
                await asyncio.sleep(0.1)
    for (path, stream), (_, text) in zip(ways, replies, strict=True):
        reading = read_reply(path, text)
        if "is stopping" not in reading.error or reading.arguments:
            soak.faults.append(f"{path} stream={stream}: a call that waited at the shutdown ended in {reading}")
    print(f"{len(ways):8}  calls waited at the shutdown")
