"""Learns the family of a served model, from its Jinja template or from the prompts that its backend renders."""

import asyncio
import threading
from functools import partial
from pathlib import Path

from rawgate.backends.base import Backend, Card
from rawgate.backends.http import Refusal
from rawgate.config import BACKEND_TEMPLATE
from rawgate.core.errors import BackendUnavailable, ConfigError, GatewayError, InvalidRequest
from rawgate.core.request import Message, Request
from rawgate.families.detect import cannot_chat
from rawgate.families.spec import Family
from rawgate.learning import Learnt, Unlearnable, learn
from rawgate.models.templates import shown_source
from rawgate.prompt.isolation import waiting
from rawgate.prompt.sources import Source, read_source

_SECONDS = 120  # for all renderings by a backend, once it has loaded the model
_GREETING = Request(model="", messages=(Message("user", ("Hello",)),))


class _Interrupted(Exception):
    """Carries a fault past the learner, which would take it for a history that the template refuses."""

    def __init__(self, fault: GatewayError) -> None:
        self.fault = fault


def obstacle(card: Card, template: str | None) -> str | None:
    """Why no family can be learnt, as far as the card tells. `template` is that of the model's entry."""
    if template and template != BACKEND_TEMPLATE:
        return None
    if card.embeds or cannot_chat(card.metadata):
        return "it is a base, embedding or reranking model, to judge by its name and metadata."
    if card.untemplated:
        return "its backend has no chat template for it, or only a stand-in."
    return None


def source_of(card: Card, template: str | None) -> Source | None:
    """The model's Jinja. A renderer overrides it, and llama-server shows only the name of a compiled template."""
    if template and template != BACKEND_TEMPLATE:
        return read_source(Path(template))
    if "{" in card.chat_template and not card.metadata.renderer:
        return shown_source(card)
    return None


async def learn_served(
    backend: Backend, card: Card, window: int, template: str | None = None, *, own_template: bool = True
) -> Learnt:
    """Learns the family of a served model.

    Raises Unlearnable, or a GatewayError for what a retry may fix. `card` is a full one.
    """
    reason = obstacle(card, template)
    if reason:
        raise _unlearnable(card.name, reason)

    def from_jinja() -> Learnt | None:
        try:
            source = source_of(card, template)
        except ConfigError as error:
            raise _unlearnable(card.name, str(error)) from None
        return learn_source(card.name, source, card, own_template=own_template) if source else None

    faults = []
    try:
        learnt = await waiting(from_jinja)
        if learnt:
            return learnt
    except Unlearnable as error:
        if template and template != BACKEND_TEMPLATE:
            raise
        faults.append(error)  # the backend's dialect of Jinja may have what ours lacks
    try:
        return await _learn_rendered(backend, card, window)
    except Unlearnable as error:
        faults.append(error)
    raise faults[0]


def learn_source(name: str, source: Source, card: Card | None = None, *, own_template: bool) -> Learnt:
    """Learns a family from a template's source, and blocks.

    With `own_template`, a source that passes every check stays in use.
    """
    bos = source.tokens.get("bos_token") or (card.bos if card else "")
    eos = source.tokens.get("eos_token") or (card.eos if card else "")
    try:
        template = source.bind(Family(name=name), bos, eos)
    except ConfigError as error:
        raise _unlearnable(name, str(error)) from None
    control_tokens = card.control_tokens if card else None
    return learn(name, template.render, bos=bos, eos=eos, control_tokens=control_tokens, own_template=own_template)


def _unlearnable(name: str, cause: str) -> Unlearnable:
    return Unlearnable(f"No chat format can be learnt for `{name}`: {cause}")


async def _learn_rendered(backend: Backend, card: Card, window: int) -> Learnt:
    try:
        await backend.render(card, window, _GREETING)  # it waits for the load, and a failure of that is no refusal
    except InvalidRequest as error:
        raise _unlearnable(card.name, error.message) from None
    except Refusal as refusal:
        if refusal.http_status < 500:
            raise _unlearnable(card.name, f"its prompts are not shown. {refusal.message}") from None
        raise
    loop = asyncio.get_running_loop()
    left = threading.Event()

    def render(request: Request) -> str:
        if left.is_set():
            raise asyncio.CancelledError
        try:
            return asyncio.run_coroutine_threadsafe(backend.render(card, window, request), loop).result()
        except Refusal as refusal:  # both servers answer 500 where a template raises
            raise InvalidRequest(refusal.detail, "messages") from None
        except GatewayError as error:
            raise _Interrupted(error) from None

    work = partial(learn, card.name, render, bos=card.bos, eos=card.eos, control_tokens=card.control_tokens)
    try:
        async with asyncio.timeout(_SECONDS):
            return await asyncio.to_thread(work)
    except _Interrupted as interrupted:
        raise interrupted.fault from None
    except TimeoutError:
        where = backend.http.where
        raise BackendUnavailable(f"{where} took over {_SECONDS} seconds to render `{card.name}`'s prompts.") from None
    finally:
        left.set()
