"""Asks several cases at a time, and keeps each outcome, so that a run that was stopped resumes."""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from rawgate.commands.evaluation.intervals import paired
from rawgate.core.request import Json

_PATIENCE_SECONDS = 3000


class Outcomes:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self._path = path
        self._writing = threading.Lock()
        self._saved = {(line["arm"], line["case"]): line for line in map(json.loads, path.read_text().splitlines())}

    def of(self, arm: str) -> dict[str, Json]:
        return {case: line for (its, case), line in self._saved.items() if its == arm}

    def get(self, arm: str, case: str, run: Callable[[], Json]) -> Json:
        if (arm, case) not in self._saved:
            line = {"arm": arm, "case": case} | run()
            with self._writing, self._path.open("a") as file:
                print(json.dumps(line), file=file)
                self._saved[arm, case] = line
            print(arm, case, file=sys.stderr, flush=True)
        return self._saved[arm, case]


def side_by_side(jobs: Iterable[Callable[[], object]], slots: int) -> None:
    """A CPU decodes several sequences in little more time than one."""
    with ThreadPoolExecutor(slots) as pool:
        for job in [pool.submit(job) for job in jobs]:
            job.result()


def chat(url: str, body: Json) -> Json:
    """The message, with `error` if the request failed and `probability` if the gateway gave one."""
    usual = {"model": "model", "temperature": 0, "reasoning_effort": "none"}
    response = httpx.post(f"{url}/v1/chat/completions", json=usual | body, timeout=_PATIENCE_SECONDS, trust_env=False)
    if response.status_code in (422, 500):  # the model's fault; llama-server gives 500 for a call that it cannot read
        return {"error": response.text}
    message: Json = response.raise_for_status().json()["choices"][0]["message"]
    probability = response.headers.get("x-rawgate-call-probability")
    return message | ({"probability": float(probability)} if probability else {})


def gain(before: Sequence[bool], after: Sequence[bool]) -> str:
    """In points, with its 95% interval."""
    change = paired([now - then for then, now in zip(before, after, strict=True)])
    return f"{change.value * 100:+.0f} ({(change.low or 0) * 100:+.0f} to {(change.high or 0) * 100:+.0f})"
