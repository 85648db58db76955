"""What one arm scored on each case, kept as a file a case so that a run that was killed resumes."""

from pathlib import Path

import msgspec
from msgspec import Struct


class Score(Struct):
    points: int
    tokens: int  # of prompts and replies, as the endpoint reported them
    seconds: float
    failed: bool  # a request ended in an error
    trace: str


class Scores:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.audit_log = folder / "audit.jsonl"  # of the gateway, in an arm that has one

    def __contains__(self, case: str) -> bool:
        return self._path(case).exists()

    def __getitem__(self, case: str) -> Score:
        return msgspec.json.decode(self._path(case).read_bytes(), type=Score)

    def __setitem__(self, case: str, score: Score) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        partial = self._path(case).with_suffix(".partial")
        partial.write_bytes(msgspec.json.encode(score))
        partial.replace(self._path(case))

    def _path(self, case: str) -> Path:
        return self._folder / f"{case}.json"
