"""The prompt that a request would be served with, without generating."""

from msgspec import structs

from rawgate.backends.base import Card
from rawgate.config import ModelConfig
from rawgate.core.request import Request
from rawgate.families.spec import Family
from rawgate.prompt.history import normalise
from rawgate.prompt.template import Template


def preview(
    request: Request, family: Family, template: Template, card: Card | None = None, entry: ModelConfig | None = None
) -> str:
    """`card` is None where the backend was not asked."""
    return template.render(structs.replace(request, messages=normalise(request.messages)))
