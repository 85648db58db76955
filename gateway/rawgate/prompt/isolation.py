"""Has templates that are not built in run by worker processes, so that none can hold up or exhaust the gateway."""

import asyncio
import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import TypeVar

import jinja2

from rawgate.core.errors import ConfigError, Interrupted, InvalidRequest
from rawgate.core.request import Json
from rawgate.prompt.programs import Program
from rawgate.prompt.worker import MEGABYTE, Job, JobResult

T = TypeVar("T")

# Each limit has a part that grows with the request, since some sound templates are quadratic in its messages.
_SECONDS = 1
_BYTES_A_SECOND = 10_000
_MEMORY = 128 * MEGABYTE
_MEMORY_A_BYTE = 32
_CHARACTERS = 4_000_000
_CHARACTERS_A_BYTE = 16

_FIRST_SHARE = 0.05  # of its time, which a rendering gets before it must queue with the slow ones
_POLL_SECONDS = 0.05
_quick = ThreadPoolExecutor(2, "rawgate-template")
_slow = ThreadPoolExecutor(2, "rawgate-slow-template")


class Overrun(InvalidRequest):
    """A template passed a limit. Unlike a refusal, this tells nothing of what the template supports."""


class Slow(Exception):
    """The first share of the time is used up. Only `waiting` catches it."""


class _Caller(threading.local):
    """What `waiting` tells the renderings of its thread."""

    share = 1.0
    left = threading.Event()


class _Process:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            code = f"from rawgate.prompt.worker import serve; serve({theirs.fileno()}, {os.getpid()})"
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def is_alive(self) -> bool:
        return self._child.poll() is None

    def ask(self, job: Job) -> JobResult:
        try:
            self._connection.send(job)
            while not self._connection.poll(_POLL_SECONDS):
                if _caller.left.is_set():
                    raise asyncio.CancelledError
            reply: JobResult = self._connection.recv()
        except (EOFError, OSError):
            status = self._child.wait()
            if status == -signal.SIGPROF:
                return JobResult("time")
            if -status in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                return JobResult("killed", signal.Signals(-status).name)
            return JobResult("died", f"its process, {sys.executable}, ended with status {status}")
        return reply

    def end(self) -> None:
        self._child.kill()
        self._child.wait()
        self._connection.close()


_caller = _Caller()
_idle: list[_Process] = []
# Hashes of jobs that ran out of time. Each request for a model that failed to open would repeat the same one.
_endless: deque[int] = deque(maxlen=64)
os.register_at_fork(after_in_child=_idle.clear)  # a server may fork once the app is made


def load(program: Program) -> Program:
    reply = _ask(Job(program, None, seconds=0, memory=_MEMORY, characters=0))
    if reply.loaded:
        return reply.loaded
    if reply.outcome == "failed":
        raise ConfigError(reply.text)
    cause = reply.text or f"compiling it takes too much {reply.outcome}"
    raise ConfigError(f"{program.origin}: not a usable template: {cause}.")


def render(program: Program, variables: Json) -> str:
    """Blocks until the template ends or passes a limit."""
    data = pickle.dumps(variables)
    job = Job(
        program,
        data,
        seconds=(_SECONDS + len(data) / _BYTES_A_SECOND) * _caller.share,
        memory=_MEMORY + len(data) * _MEMORY_A_BYTE,
        characters=_CHARACTERS + len(data) * _CHARACTERS_A_BYTE,
    )
    reply = _ask(job)
    match reply.outcome:
        case "done":
            return reply.text
        case "failed":
            raise jinja2.TemplateError(reply.text)
        case "time":
            if _caller.share < 1:
                raise Slow
            cause = f"it did not end within {job.seconds:.1f} seconds of CPU"
        case "memory":
            cause = f"it needs more than {job.memory // MEGABYTE} MB of memory"
        case "length":
            cause = f"it writes more than {job.characters:,} characters"
        case "died" | "killed":
            cause = reply.text
    raise Overrun(
        f"The chat template {program.origin} was stopped: {cause}, given {len(data):,} bytes. "
        "Correct the template, or name another under `template:`.",
        "messages",
    )


async def waiting(work: Callable[[], T]) -> T:
    """Runs work that renders, and that may be run twice, off the loop. Cancelling it ends the rendering.

    Slow work starts again on threads of its own, so that templates that spin hold up only each other.
    """
    left = threading.Event()

    def with_share(share: float) -> T:
        _caller.share = share
        _caller.left = left
        return work()

    loop = asyncio.get_running_loop()
    try:
        with suppress(Slow):
            return await loop.run_in_executor(_quick, with_share, _FIRST_SHARE)
        return await loop.run_in_executor(_slow, with_share, 1.0)
    finally:
        left.set()


def _ask(job: Job) -> JobResult:
    """A worker that is killed from outside says nothing of the template, so another gets the job."""
    reply = _ask_once(job)
    if reply.outcome == "killed":
        reply = _ask_once(job)
    if reply.outcome == "killed":
        raise Interrupted(f"The process that renders templates was killed twice, by {reply.text}. Check the memory.")
    return reply


def _ask_once(job: Job) -> JobResult:
    if _endless and hash(job) in _endless:
        return JobResult("time")
    process = _take()
    try:
        reply = process.ask(job)
    except BaseException:
        process.end()
        raise
    if reply.outcome == "time":
        _endless.append(hash(job))
    if reply.outcome == "memory" or job.memory > 2 * _MEMORY:  # it would keep much of what it took
        process.end()
    else:
        _idle.append(process)
    return reply


def _take() -> _Process:
    while True:
        try:
            process = _idle.pop()
        except IndexError:
            return _Process()
        if process.is_alive():
            return process
        process.end()


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().end()
