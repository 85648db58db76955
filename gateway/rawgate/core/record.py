"""What happened to one request. The pipeline fills it in; headers, the log and the metrics are made from it."""

import time
from dataclasses import dataclass, field

from rawgate.core.ids import new_id


@dataclass(slots=True)
class Record:
    protocol: str
    id: str = field(default_factory=lambda: new_id("req_"))
    started: float = field(default_factory=time.monotonic)
    model: str = ""  # the config's or the backend's name, never the caller's
    family: str = ""
    # The caller's prompt, counted once however many generations it took.
    reported_tokens: int | None = None
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    generations: int = 0
    # Words from fixed sets, so that they can be labels.
    calls: list[str] = field(default_factory=list)  # the outcome of each call
    recoveries: list[str] = field(default_factory=list)
    mending: list[str] = field(default_factory=list)
    notices: dict[str, str] = field(default_factory=dict)  # what was changed or left out, with a detail for the log
