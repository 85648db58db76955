"""llama.cpp's server as a raw completion engine (`/completion`)."""

import hashlib
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct, field

from rawgate.backends.base import Backend, Card, Chunk, Completion, End, Engine, EngineSetup, Listing, Output, figure
from rawgate.backends.causes import quoting
from rawgate.backends.control import find_ids, read_as_text, spliced
from rawgate.backends.http import Http, Refusal, error_text
from rawgate.backends.overflow import overflow
from rawgate.backends.rendering import render_on_llama_server
from rawgate.core.errors import ContextLost, InvalidRequest
from rawgate.core.logprobs import Logprobs
from rawgate.core.metadata import Metadata
from rawgate.core.request import Json, Request

# The last event would otherwise repeat the whole prompt.
_FIELDS = ("content", "stop", "stop_type", "truncated", "tokens_evaluated", "tokens_predicted", "timings/cache_n")
_SAMPLERS = (
    "repeat_last_n", "typical_p", "top_n_sigma", "samplers", "min_keep", "mirostat", "mirostat_tau", "mirostat_eta",
    "dry_multiplier", "dry_base", "dry_allowed_length", "dry_penalty_last_n", "dry_sequence_breakers",
    "xtc_probability", "xtc_threshold", "dynatemp_range", "dynatemp_exponent", "adaptive_target", "adaptive_decay",
    "logit_bias",
)  # fmt: skip
_STAND_IN = "{%- for message in messages -%}\n  {{- '<|im_start|>' + message.role"


class Listed(Struct):
    id: str
    meta: Json | None = None
    status: Json = field(default_factory=dict)  # on a router


class _Models(Struct):
    data: list[Listed]


class _Slot(Struct):
    n_ctx: int


class _Props(Struct):
    default_generation_settings: _Slot
    model_path: str = ""
    chat_template: str = ""
    chat_template_tool_use: str = ""
    modalities: Json = field(default_factory=dict)
    media_marker: str = "<__media__>"
    bos_token: str = ""
    eos_token: str = ""


class _Tokens(Struct):
    tokens: list[int]


class _Text(Struct):
    content: str


class _Event(Struct):
    content: str = ""
    stop: bool = False
    stop_type: str = ""
    truncated: bool = False
    tokens_evaluated: int | None = None
    tokens_predicted: int | None = None
    completion_probabilities: Logprobs = ()
    cached: int | None = field(default=None, name="timings/cache_n")
    error: Any = None


class LlamaServer(Backend):
    kind = "llama-server"
    one_model = True
    ignores_names = True

    def __init__(self, http: Http) -> None:
        super().__init__(http)
        self._model_http = http  # for requests that need the model

    async def list_models(self) -> list[Listing]:
        models = await self._models()
        # A restart under the same name may bring another file, template or window, and does bring a new media marker.
        launch = await _props(self.http, models[0].id, autoload="false") if len(models) == 1 else None
        tracks = launch is not None and launch.media_marker != "<__media__>"
        revisions = {model.id: hashlib.sha256(repr((model.meta, launch)).encode()).hexdigest() for model in models}
        return [Listing(name, revision, tracks_weights=tracks) for name, revision in revisions.items()]

    async def describe(self, name: str, *, fully: bool = False) -> Card:
        return await self._card(name, await _props(self.http, name, autoload="false"))

    async def open(self, card: Card, setup: EngineSetup) -> Engine:
        engine = LlamaServerEngine(self._model_http, card, setup)
        engine.adds_bos = bool(await engine.tokenize(""))
        # A token that its GGUF gives the type NORMAL is read as text. One that the model lacks is meant as text.
        size = card.metadata.vocabulary_size
        if size and await read_as_text(engine.tokenize, setup.delimiters):
            engine.ids = await find_ids(engine.detokenize, await read_as_text(engine.tokenize, setup.tokens), size)
        return engine

    async def render(self, card: Card, window: int, request: Request) -> str:
        return await render_on_llama_server(self._model_http, card.name, request)

    async def _loaded_card(self, name: str) -> Card:
        return await self._card(name, await _props(self._model_http, name))

    async def _card(self, name: str, props: _Props) -> Card:
        meta = next((model.meta for model in await self._models() if model.id == name), None) or {}
        return Card(
            name=name,
            metadata=Metadata(
                names=(name, PureWindowsPath(props.model_path).name),  # it splits at either kind of slash
                template=props.chat_template,
                parameters=figure(meta.get("n_params")),
                embedding_length=figure(meta.get("n_embd")),
                vocabulary_size=figure(meta.get("n_vocab")),
            ),
            fixed_window=props.default_generation_settings.n_ctx,
            window_flag="-c",
            trained_window=figure(meta.get("n_ctx_train")),
            chat_template=props.chat_template,
            tool_template=props.chat_template_tool_use,
            untemplated=_is_stand_in(props),
            vision=bool(props.modalities.get("vision")),
            bos=props.bos_token,
            eos=props.eos_token,
        )

    async def _models(self) -> list[Listed]:
        return (await self.http.fetch(_Models, "/v1/models")).data


async def _props(http: Http, name: str, **query: str) -> _Props:
    return await http.fetch(_Props, f"/props?{urlencode({'model': name, **query})}")


def _is_stand_in(props: _Props) -> bool:
    """A model without a template is shown with ChatML, which is right only if it ends its turns that way."""
    if not props.chat_template.startswith(_STAND_IN):
        return False
    return not props.eos_token or props.eos_token not in props.chat_template


class LlamaServerEngine(Engine):
    constraints = "grammar"
    samplers = frozenset(_SAMPLERS)
    keeps_checkpoints = True
    cache_remedy = "start llama-server with more slots (`-np`, and `-c` to match) or a larger `--cache-ram`"

    def __init__(self, http: Http, card: Card, setup: EngineSetup) -> None:
        self._http, self._name, self._markers = http, card.name, setup.markers
        self.window = setup.window

    async def tokenize(self, prompt: str) -> int:
        body = {"model": self._name, "content": self._spelled(prompt), "add_special": True}
        return len((await self._http.fetch(_Tokens, "/tokenize", body)).tokens)

    async def detokenize(self, ids: Sequence[int]) -> str:
        return (await self._http.fetch(_Text, "/detokenize", {"model": self._name, "tokens": list(ids)})).content

    async def generate(self, completion: Completion) -> Output:
        last = None
        body = self._body(completion)
        if completion.images:
            body["prompt"] = await self._with_images(completion)
        try:
            async with aclosing(self._http.lines("/completion", body)) as batches:
                async for batch in batches:
                    events = [self._event(line) for line in batch if line.startswith((b"data:", b"error:"))]
                    if events:
                        last = events[-1]
                        yield _chunk(events, completion)
        except Refusal as refusal:
            for name in completion.samplers:
                if refusal.http_status == 400 and f"'{name}'" in refusal.detail:
                    raise InvalidRequest(f"{self._http.where} does not take this value of `{name}`.", name) from None
            raise overflow(refusal.detail, self.window) or refusal from None
        if last is None or not last.stop:
            raise self._http.ended_early()
        yield End(
            cut=last.stop_type == "limit" or last.truncated,
            prompt_tokens=last.tokens_evaluated,
            cached_tokens=last.cached,
            output_tokens=last.tokens_predicted,
        )

    def _body(self, completion: Completion) -> Json:
        optional: Json = {"grammar": completion.grammar, "json_schema": completion.schema}
        if completion.logprobs is not None:
            optional["n_probs"] = max(completion.logprobs, 1)  # 0 turns them off
        return {
            **{key: value for key, value in optional.items() if value is not None},
            "model": self._name,
            "prompt": self._spelled(completion.prompt),
            "stream": True,
            "cache_prompt": True,
            "n_predict": completion.max_tokens,
            "stop": completion.stop,
            # A stop word never matches a token that was stripped.
            "preserved_tokens": (*self._markers, *completion.stop),
            "response_fields": _FIELDS,
            "repeat_penalty": 1.0,
            "min_p": 0.0,
            **completion.sampling.given(),
            **self._samplers(completion),
        }

    def _samplers(self, completion: Completion) -> Json:
        """For Ollama and for earlier llama-servers, a span of -1 is the whole window."""
        given = completion.samplers
        return given | {name: self.window for name, value in given.items() if name.endswith("_last_n") and value == -1}

    def _spelled(self, prompt: str) -> str | list[str | int]:
        """The list begins with text, if only an empty one, or the server would add no BOS."""
        parts = spliced(prompt, self.ids)
        return parts if len(parts) > 1 else prompt

    async def _with_images(self, completion: Completion) -> Json:
        if self.ids:
            raise ContextLost(
                f"{self._http.where} reads {' '.join(self.ids)} as text, and takes no token ids beside an image. "
                "Use a GGUF in which these are CONTROL tokens."
            )
        marker = (await _props(self._http, self._name)).media_marker  # each load of the model brings a new one
        text, images = completion.placed(lambda _: marker)
        return {"prompt_string": text, "multimodal_data": images}

    def _event(self, line: bytes) -> _Event:
        field_name, _, data = line.partition(b":")
        event = self._http.decode(data, _Event)
        if event.error or field_name == b"error":
            detail = error_text(event.error or self._http.decode(data, object))
            raise overflow(detail, self.window) or quoting(f"{self._http.where} failed", detail)
        return event


def _chunk(events: list[_Event], completion: Completion) -> Chunk:
    last = events[-1]
    logprobs = [] if completion.logprobs is None else [event.completion_probabilities for event in events]
    return Chunk([event.content for event in events], len(events) - last.stop, last.tokens_evaluated, logprobs)
