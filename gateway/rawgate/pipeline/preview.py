"""The prompt that a request would be served with, without generating."""

from rawgate.backends.base import Card
from rawgate.config import ModelConfig
from rawgate.core.clues import Clues
from rawgate.core.record import Record
from rawgate.core.request import Request
from rawgate.families.spec import Family
from rawgate.parsing.markers import markers
from rawgate.pipeline.intake import complete
from rawgate.prompt.escaping import Escaper, Escapes
from rawgate.prompt.media import with_placeholders
from rawgate.prompt.template import Template


def preview(
    request: Request, family: Family, template: Template, card: Card | None = None, entry: ModelConfig | None = None
) -> str:
    """`card` is None where the backend was not asked."""
    card = card or Card(name=request.model, clues=Clues())
    request = complete(request, entry or ModelConfig(), card, family, Record("preview"))
    request = Escaper(template, markers(family), card.control_tokens).escape(request, Escapes())
    return template.render(with_placeholders(request)[0])
