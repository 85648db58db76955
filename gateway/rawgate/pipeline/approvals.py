"""The calls that wait for a person. They live in this process alone, and only as long as their requests."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import aiohttp
import orjson

from rawgate.attempts.consent import HeldCall
from rawgate.core import wire
from rawgate.core.errors import Interrupted, Overloaded
from rawgate.core.events import Call
from rawgate.core.ids import new_id
from rawgate.core.record import Decision, Record, Verdict
from rawgate.core.request import Json
from rawgate.guards.sources import Origin

log = logging.getLogger("rawgate")

_MOST_WAITING = 256
_MOST_CLOSED = 1024
_WEBHOOK_SECONDS = 5
_STOPPING = (
    "The gateway is stopping, so nobody can decide on a call that needs approval. No call of this step went out. "
    "Send the request again."
)


@dataclass
class Waiting:
    call: Call
    record: Record
    expires_at: float
    reason: str
    origins: Mapping[str, Origin]
    id: str = field(default_factory=lambda: new_id("apr_"))
    decision: asyncio.Future[Decision] = field(default_factory=asyncio.Future)

    def settle(self, verdict: Verdict, by: str = "") -> None:
        self.decision.set_result(Decision(self.id, self.call.call.name[:100], verdict, by))

    def public_fields(self) -> Json:
        return {
            "id": self.id,
            "name": self.call.call.name,
            "model": self.record.model,
            "key": self.record.origin.key,
            "conversation": self.record.origin.conversation,
            "request_id": self.record.id,
            "expires_at": round(self.expires_at),
        }

    def private_fields(self) -> Json:
        """The fields that only an approver may see."""
        return {
            "arguments": orjson.Fragment(self.call.arguments),
            "reason": self.reason,
            "sources": {path: origin.source for path, origin in self.origins.items()},
            "contexts": {
                path: {"message": origin.message, "text": origin.around}
                for path, origin in self.origins.items()
                if origin.message is not None
            },
        }


class Approvals:
    def __init__(self) -> None:
        self.webhook: str | None = None
        self._steps: dict[str, list[Waiting]] = {}  # by the id of the first call, until the whole step is settled
        self._closed: deque[tuple[float, Decision]] = deque(maxlen=_MOST_CLOSED)  # with the time of each
        self._is_stopping = False
        self._notifying: set[asyncio.Task[None]] = set()

    def steps(self) -> list[list[Waiting]]:
        """The held calls of each step that waits, with those that are approved already."""
        return list(self._steps.values())

    def waiting(self) -> list[Waiting]:
        return [held for step in self._steps.values() for held in step if not held.decision.done()]

    def find(self, approval_id: str) -> Waiting | None:
        return next((held for held in self.waiting() if held.id == approval_id), None)

    def closed_since(self, moment: float) -> list[Decision]:
        """What became of the calls whose steps have stopped waiting."""
        return [decision for closed_at, decision in self._closed if closed_at >= moment]

    def stop(self) -> None:
        """Ends the calls that wait, and any further ones, in an error. Once the port is closed nobody can decide."""
        self._is_stopping = True
        for waiting in self.waiting():
            waiting.settle("withdrawn")

    async def refused(self, calls: Sequence[HeldCall], record: Record, seconds: float) -> list[Call]:
        """Waits until all are approved, or one is refused. Silence refuses."""
        if self._is_stopping:
            raise Interrupted(_STOPPING)
        count = len(self.waiting())
        if count + len(calls) > _MOST_WAITING:
            raise Overloaded(f"{count} calls already wait for approval, and {_MOST_WAITING} may.")
        step = [Waiting(call.event, record, time.time() + seconds, call.reason, call.origins) for call in calls]
        self._steps[step[0].id] = step
        for waiting in step:
            self._notify(waiting)
        undecided: Verdict = "withdrawn"
        try:
            async with asyncio.timeout(seconds):
                await _until_settled(step)
        except TimeoutError:
            undecided = "expired"
        finally:
            decisions = self._close(step, undecided)
            record.approvals += decisions
        pairs = zip(calls, decisions, strict=True)
        refused = [call.event for call, decision in pairs if decision.verdict in ("refused", "expired")]
        if not refused and any(decision.withheld for decision in decisions):
            raise Interrupted(_STOPPING)
        return refused

    def _close(self, step: list[Waiting], undecided: Verdict) -> list[Decision]:
        del self._steps[step[0].id]
        for waiting in step:
            if not waiting.decision.done():
                waiting.settle(undecided)
        decisions = [waiting.decision.result() for waiting in step]
        withheld = any(decision.verdict != "approved" for decision in decisions)
        decisions = [replace(decision, withheld=withheld) for decision in decisions]
        self._closed.extend((time.time(), decision) for decision in decisions)
        return decisions

    def _notify(self, waiting: Waiting) -> None:
        if self.webhook:
            task = asyncio.create_task(_post(self.webhook, waiting))
            self._notifying.add(task)
            task.add_done_callback(self._notifying.discard)


async def _until_settled(step: list[Waiting]) -> None:
    pending = {waiting.decision for waiting in step}
    while pending:
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        if any(decision.result().verdict == "refused" for decision in done):
            return


async def _post(url: str, waiting: Waiting) -> None:
    """Posts to the webhook, without the private arguments.

    Chat services show `text`, so it holds no words of the caller's.
    """
    body = waiting.public_fields() | {"text": f"A tool call of {waiting.record.model} waits for approval in rawgate."}
    timeout = aiohttp.ClientTimeout(total=_WEBHOOK_SECONDS)
    headers = {"content-type": "application/json"}
    try:
        async with aiohttp.request(
            "POST", url, data=wire.write(body), headers=headers, timeout=timeout, allow_redirects=False
        ) as response:
            response.raise_for_status()
    except (aiohttp.ClientError, OSError) as error:
        cause = getattr(error, "status", type(error).__name__)  # its message would give away a secret in the URL
        log.warning("`approval_webhook` was not told of %s: %s.", waiting.id, cause)
