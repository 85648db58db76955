"""One request on its model: what every step shares. Every prompt is rendered through here."""

from dataclasses import dataclass, field
from functools import partial

from rawgate.core.errors import ContextLost
from rawgate.core.record import Cause, Record
from rawgate.core.request import Request
from rawgate.guards.loss import absent_from, with_sentinels
from rawgate.parsing.writing import close_reasoning
from rawgate.pipeline.model import Model
from rawgate.pipeline.offload import offload
from rawgate.pipeline.outlet import Outlet
from rawgate.prompt.escaping import Escapes
from rawgate.prompt.media import with_placeholders
from rawgate.schemas.contract import Contract


@dataclass
class Turn:
    model: Model
    request: Request
    contract: Contract
    record: Record
    outlet: Outlet
    owed: tuple[str, ...] = ()  # tools that must be called before an answer is accepted
    images: tuple[str, ...] = ()  # of the prompt that was rendered last
    escapes: Escapes = field(default_factory=Escapes)

    @property
    def output_limit(self) -> int:
        return self.request.max_tokens or self.model.entry.max_tokens

    async def render(self, request: Request) -> str:
        prompt, absent = await offload(self.record.size, partial(self._render, request))
        if self.escapes.originals:
            self.record.notices["escaped"] = f"{len(self.escapes.originals)} kinds of control token were kept as text"
        if absent:
            self.lose(
                "template",
                f"The chat template {self.model.template.origin} left {absent} out of the prompt.",
                "Use a template that shows it; without `template:` the family's own is used.",
            )
        return prompt

    def lose(self, cause: Cause, evidence: str, remedy: str) -> None:
        """Agents never see a warning inside a 200, so by default a loss ends the request."""
        self.record.losses.setdefault(cause, evidence)
        if self.model.entry.on_context_loss == "error":
            raise ContextLost(f"{evidence} {remedy}")

    def _render(self, request: Request) -> tuple[str, str | None]:
        template = self.model.template
        request, self.images = with_placeholders(self.model.escaper.escape(request, self.escapes))
        prompt = template.render(request)
        absent = absent_from(prompt, request, close_reasoning(self.model.family).strip())
        absent = absent or next((f"image {n}" for n in range(len(self.images)) if f"[img-{n}]" not in prompt), None)
        if not absent and not template.built_in:
            marked = with_sentinels(request)
            absent = absent_from(template.render(marked), marked)
        return prompt, absent
