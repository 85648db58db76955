"""Chooses a model's family: the one in its entry, else the one that is detected, else one that is learnt."""

import asyncio
import logging
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from rawgate.backends.base import Card, Listing
from rawgate.config import BACKEND_TEMPLATE, ModelConfig
from rawgate.core.errors import InvalidRequest
from rawgate.families.detect import detect
from rawgate.families.library import Library
from rawgate.families.spec import Family
from rawgate.learning import Learnt, Unlearnable
from rawgate.models.learnt import learn_served
from rawgate.models.routing import Route
from rawgate.models.templates import family_of_file, needs_backend

log = logging.getLogger("rawgate")

_LEARNT = "learnt"  # the name of every such family, in logs and on the status page


@dataclass(frozen=True)
class Choice:
    family: Family
    learnt: Learnt | None = None
    refusal: str = ""  # why it cannot chat; it then only completes prompts that the caller has rendered

    def require_chat(self) -> None:
        if self.refusal:
            raise InvalidRequest(self.refusal, "model")

    def applied(self, entry: ModelConfig) -> ModelConfig:
        """A family that was learnt from the entry's template may bring one that keeps what that drops."""
        if self.learnt and self.family.template:
            return structs.replace(entry, template=None)
        return entry


class Chooser:
    def __init__(self, library: Library) -> None:
        self._library = library
        # By backend, model and the entry's template. A string says why nothing could be learnt.
        self._outcomes: dict[tuple[str, str, str | None], tuple[Listing, Learnt | str]] = {}

    async def known(self, entry: ModelConfig, card: Card) -> Family | None:
        """The family that needs no learning, if there is one."""
        if entry.family:
            return self._library[entry.family]
        if entry.template and entry.template != BACKEND_TEMPLATE:
            owner = await asyncio.to_thread(family_of_file, Path(entry.template), self._library)
            if owner:
                return owner
        found = detect(card.metadata, self._library.values())
        if len(found) != 1:
            return None
        family = found[0]
        if needs_backend(entry, family) and not card.chat_template.strip():
            return None
        if _shows_stand_in(card) and not entry.template and card.eos not in family.stop[:1]:
            return None
        return family

    async def choose(self, route: Route, card: Card, window: int) -> Choice:
        """Chooses a model's family. May load the model. `card` is a full one."""
        family = await self.known(route.entry, card)
        if family:
            return Choice(family)
        key = (route.upstream.name, route.listing.name, route.entry.template)
        listing, outcome = self._outcomes.get(key, (None, ""))
        if listing != route.listing:
            outcome = await _learn(route, card, window)
            self._outcomes[key] = (route.listing, outcome)
        if isinstance(outcome, str):
            return Choice(Family(name="none"), refusal=self._refusal(route.name, card, outcome))
        return Choice(structs.replace(outcome.family, name=_LEARNT), outcome)

    def _refusal(self, name: str, card: Card, cause: str) -> str:
        found = detect(card.metadata, self._library.values())
        template = "    template: PATH  # a Jinja file, a tokenizer_config.json, a model folder or a GGUF file"
        problem = "belongs to no family that rawgate recognises"
        remedy = (
            f"    family: NAME  # one of: {', '.join(self._library)}\nor, to learn the family from a file:\n{template}"
        )
        if len(found) == 1 and not _shows_stand_in(card):
            problem = f"is of the family `{found[0].name}`, for which its backend shows no template"
            remedy = f"    family: {found[0].name}\n{template}"
        elif len(found) > 1:
            problem = "could belong to several families"
            remedy = f"    family: NAME  # one of: {', '.join(family.name for family in found)}"
        return (
            f"`{name}` {problem}. {cause.rstrip('.')}. A wrong guess would garble "
            f'its prompts. If it is a chat model, add these lines to the config:\nmodels:\n  "{name}":\n{remedy}'
        )


def _shows_stand_in(card: Card) -> bool:
    """The template is the server's own, and so no evidence of a family."""
    return card.untemplated and bool(card.chat_template)


async def _learn(route: Route, card: Card, window: int) -> Learnt | str:
    backend = await route.upstream.backend()
    try:
        learnt = await learn_served(backend, card, window, route.entry.template)
    except Unlearnable as error:
        return str(error)
    notes = "".join(f" Note: {note.rstrip('.')}." for note in learnt.notes)
    log.info(
        "`%s`: its family was learnt from its template; `rawgate family new NAME --from %s` writes it out.%s",
        route.name,
        route.name,
        notes,
    )
    return learnt
