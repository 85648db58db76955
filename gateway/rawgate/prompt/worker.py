"""The process in which templates that are not built in run. The kernel enforces its limits, whatever they call."""

import mmap
import os
import pickle
import resource
import signal
import sys
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

import jinja2

from rawgate.prompt.programs import Program, cause_of, compile_program

MEGABYTE = 2**20
_LOAD_SECONDS = 5
_TICK_SECONDS = 0.02
_GRACE_SECONDS = 0.25  # before the kernel ends a call that no signal handler can interrupt
_MOST_PROGRAMS = 32
_LONGEST_CAUSE = 2000


class Job(NamedTuple):
    program: Program
    variables: bytes | None  # pickled; without them the program is only loaded
    seconds: float  # of CPU
    memory: int  # bytes
    characters: int


class JobResult(NamedTuple):
    outcome: Literal["done", "failed", "time", "memory", "length", "died", "killed"]
    text: str = ""  # the prompt, or the cause of the failure
    loaded: Program | None = None


class _OutOfTime(BaseException):
    """Not an Exception, since Jinja swallows those in places."""


class _Worker:
    def __init__(self, parent: int) -> None:
        self._parent = parent
        self._compiled: dict[Program, jinja2.Template] = {}
        self._until: float | None = None
        self._given = resource.getrlimit(resource.RLIMIT_AS)
        self._at_rest = bisect_left(range(2**22), True, key=self._fits_in) * MEGABYTE
        signal.signal(signal.SIGVTALRM, self._tick)

    def answer(self, job: Job) -> JobResult:
        try:
            with self._memory(self._at_rest + job.memory):
                return self._do(job)
        except _OutOfTime:
            return JobResult("time")
        except MemoryError:
            return JobResult("memory")
        except Exception as error:  # a template is a program, and can fail in any way
            return JobResult("failed", cause_of(error)[:_LONGEST_CAUSE])

    def _do(self, job: Job) -> JobResult:
        program = job.program
        if program not in self._compiled:
            if len(self._compiled) >= _MOST_PROGRAMS:
                del self._compiled[next(iter(self._compiled))]
            with self._cpu(_LOAD_SECONDS):
                program, compiled = compile_program(program)
            self._compiled[program] = compiled
        if job.variables is None:
            return JobResult("done", loaded=program)
        variables = pickle.loads(job.variables)
        with self._cpu(job.seconds):
            text = self._compiled[program].render(variables)
        if len(text) > job.characters:
            return JobResult("length")
        return JobResult("done", text)

    @contextmanager
    def _cpu(self, seconds: float) -> Iterator[None]:
        self._until = time.process_time() + seconds
        signal.setitimer(signal.ITIMER_PROF, seconds + _GRACE_SECONDS)
        signal.setitimer(signal.ITIMER_VIRTUAL, _TICK_SECONDS, _TICK_SECONDS)
        try:
            yield
        finally:
            self._until = None
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.setitimer(signal.ITIMER_PROF, 0)

    def _tick(self, *_: object) -> None:
        if os.getppid() != self._parent:
            sys.exit()
        if self._until is not None and time.process_time() > self._until:
            self._until = None
            raise _OutOfTime

    @contextmanager
    def _memory(self, size: int) -> Iterator[None]:
        soft, hard = self._given
        if soft != resource.RLIM_INFINITY:
            size = min(size, soft)
        resource.setrlimit(resource.RLIMIT_AS, (size, hard))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_AS, self._given)

    def _fits_in(self, megabytes: int) -> bool:
        """No portable call tells the address space in use. It is megabytes on Linux, and gigabytes on macOS."""
        try:
            with self._memory(megabytes * MEGABYTE):
                mmap.mmap(-1, MEGABYTE).close()
        except (OSError, ValueError, MemoryError):
            return False
        return True


def serve(descriptor: int, parent: int) -> None:
    """Ends when the parent does. A signal to the whole group leaves it to finish the parent's open requests."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    worker = _Worker(parent)
    with Connection(descriptor) as connection:
        while True:
            connection.send(worker.answer(connection.recv()))
