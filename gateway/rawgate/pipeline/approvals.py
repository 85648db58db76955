"""The calls that wait for a person. They live in this process alone, and only as long as their requests."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import aiohttp
import orjson

from rawgate.attempts.consent import HeldCall
from rawgate.core import jsontext
from rawgate.core.errors import Interrupted, Overloaded
from rawgate.core.events import Call
from rawgate.core.ids import new_id
from rawgate.core.record import Decision, Record, Verdict
from rawgate.core.request import Json
from rawgate.guards.sources import Origin

log = logging.getLogger("rawgate")

_MOST_WAITING = 256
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

    def public_fields(self) -> Json:
        return {
            "id": self.id,
            "name": self.call.call.name,
            "model": self.record.model,
            "key": self.record.key,
            "conversation": self.record.conversation,
            "request_id": self.record.id,
            "expires_at": round(self.expires_at),
        }

    def private_fields(self) -> Json:
        """For an approver alone."""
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
        self._waiting: dict[str, Waiting] = {}
        self._is_stopping = False
        self._notifying: set[asyncio.Task[None]] = set()

    def waiting(self) -> list[Waiting]:
        return list(self._waiting.values())

    def find(self, approval_id: str) -> Waiting | None:
        return self._waiting.get(approval_id)

    def decide(self, waiting: Waiting, approve: bool, by: str) -> None:
        """Consent counts once, so the call waits no more."""
        del self._waiting[waiting.id]
        verdict: Verdict = "approved" if approve else "refused"
        waiting.decision.set_result(Decision(waiting.id, waiting.call.call.name[:100], verdict, by))

    def stop(self) -> None:
        """Once the port is closed nobody can decide, so the calls that wait, and any further ones, end in an error."""
        self._is_stopping = True
        for waiting in self._waiting.values():
            waiting.decision.set_result(Decision(waiting.id, waiting.call.call.name[:100], "withdrawn"))
        self._waiting.clear()

    async def refused(self, calls: Sequence[HeldCall], record: Record, seconds: float) -> list[Call]:
        """Waits until all are approved, or one is refused. Silence refuses."""
        if self._is_stopping:
            raise Interrupted(_STOPPING)
        if len(self._waiting) + len(calls) > _MOST_WAITING:
            raise Overloaded(f"{len(self._waiting)} calls already wait for approval, and {_MOST_WAITING} may.")
        asked = [Waiting(call.event, record, time.time() + seconds, call.reason, call.origins) for call in calls]
        for waiting in asked:
            self._waiting[waiting.id] = waiting
            self._notify(waiting)
        is_late = False
        try:
            async with asyncio.timeout(seconds):
                await _until_settled(asked)
        except TimeoutError:
            is_late = True
        finally:
            decisions = [self._close(waiting, is_late) for waiting in asked]
            record.approvals += decisions
        pairs = zip(calls, decisions, strict=True)
        refused = [call.event for call, decision in pairs if decision.verdict in ("refused", "expired")]
        if not refused and any(decision.verdict != "approved" for decision in decisions):
            raise Interrupted(_STOPPING)
        return refused

    def _close(self, waiting: Waiting, is_late: bool) -> Decision:
        if self._waiting.pop(waiting.id, None) is None:
            return waiting.decision.result()
        return Decision(waiting.id, waiting.call.call.name[:100], "expired" if is_late else "withdrawn")

    def _notify(self, waiting: Waiting) -> None:
        if self.webhook:
            task = asyncio.create_task(_post(self.webhook, waiting))
            self._notifying.add(task)
            task.add_done_callback(self._notifying.discard)


async def _until_settled(asked: list[Waiting]) -> None:
    pending = {waiting.decision for waiting in asked}
    while pending:
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        if any(decision.result().verdict == "refused" for decision in done):
            return


async def _post(url: str, waiting: Waiting) -> None:
    """Without the arguments, which are private. Chat services show `text`, so it holds no words of the caller's."""
    body = waiting.public_fields() | {"text": f"A tool call of {waiting.record.model} waits for approval in rawgate."}
    timeout = aiohttp.ClientTimeout(total=_WEBHOOK_SECONDS)
    headers = {"content-type": "application/json"}
    try:
        async with aiohttp.request(
            "POST", url, data=jsontext.write(body), headers=headers, timeout=timeout, allow_redirects=False
        ) as response:
            response.raise_for_status()
    except (aiohttp.ClientError, OSError) as error:
        cause = getattr(error, "status", type(error).__name__)  # its message would give away a secret in the URL
        log.warning("`approval_webhook` was not told of %s: %s.", waiting.id, cause)
