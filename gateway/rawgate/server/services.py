"""What a gateway keeps when its config is reloaded."""

from dataclasses import dataclass, field

from rawgate.audit.index import TurnIndex
from rawgate.config import Config
from rawgate.pipeline.approvals import Approvals
from rawgate.pipeline.reasoning import ReasoningStore
from rawgate.protocols.response_store import ResponseStore
from rawgate.server.approver import Approver
from rawgate.server.body import Bodies
from rawgate.telemetry.hub import Telemetry


@dataclass(frozen=True)
class Services:
    telemetry: Telemetry
    bodies: Bodies
    turns: TurnIndex | None = None  # of the audit log, where that is on
    approvals: Approvals = field(default_factory=Approvals)
    reasoning: ReasoningStore = field(default_factory=ReasoningStore)
    approver: Approver = field(default_factory=Approver)
    responses: ResponseStore = field(default_factory=ResponseStore)

    def configure(self, config: Config) -> None:
        self.approvals.webhook = config.approval_webhook
        self.responses.bound(config.limits.stored_bytes if config.store_responses else 0, config.limits.stored_seconds)
