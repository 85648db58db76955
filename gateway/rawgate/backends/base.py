"""What the pipeline needs from a model server."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import ClassVar

from msgspec import Struct, field, structs

from rawgate.backends.allotment import Allotment
from rawgate.backends.embedding import Batch, Vectors, embed_as_openai
from rawgate.backends.http import Http
from rawgate.backends.plausible import most_tokens, plausible
from rawgate.core.errors import InvalidRequest
from rawgate.core.logprobs import Logprobs
from rawgate.core.metadata import Metadata
from rawgate.core.request import Constraints, Json, Message, Request, Sampling
from rawgate.core.vocabulary import Vocabulary

ANY_WINDOW = 0  # for a rendering that leaves the model as other programs have it loaded
_IMAGE = re.compile(r"\[img-(\d+)\]")


class Listing(Struct, frozen=True):
    name: str
    revision: str  # changes when the model is replaced under the same name
    remote: bool = False  # its prompts would leave the machine
    size: int = 0  # of its weights, in bytes
    modified: str = ""  # RFC 3339
    tracks_weights: bool = False  # other weights always give another revision, even after a restart of the gateway


class Card(Struct, frozen=True, kw_only=True):
    """What a backend says about a model without loading it."""

    name: str
    metadata: Metadata
    remote: bool = False
    asleep: bool = False  # the server says more once it has loaded the model
    fixed_window: int | None = None  # set when the server was launched
    window_flag: str = ""  # the option that set it
    trained_window: int | None = None
    shape: Json = field(default_factory=dict)  # the architecture's GGUF metadata, such as `block_count`
    vision: bool = False
    embeds: bool = False  # it is known to be an embedding model
    chat_template: str = ""  # the model's own Jinja, where the backend shows it
    tool_template: str = ""  # its Jinja for requests with tools, where that is another
    untemplated: bool = False  # the backend has no template for it, or only a stand-in
    thinks: bool = False  # the backend has a switch for its thinking
    bos: str = ""
    eos: str = ""
    vocabulary: Vocabulary | None = None
    tokenizer_file: Path | None = None  # its tokenizer.json, where the backend's files can be read
    control_tokens: frozenset[str] | None = None  # None where the backend does not list them
    weights_format: str = "gguf"
    quantization: str = ""
    # The user's Modelfile, which raw mode skips or which our options replace.
    preferred_window: int | None = None
    system: str = ""
    examples: tuple[Message, ...] = ()
    sampling: Sampling = Sampling()
    stop: tuple[str, ...] = ()


class EngineSetup(Struct, frozen=True, kw_only=True):
    """How a model is to be run."""

    window: int
    allotment: Allotment | None = None  # the window that it has now, on a backend that `resizes`; None fixes `window`
    widest: int = 0  # how far a caller may raise `window`
    markers: tuple[str, ...]  # must survive in the output
    ollama_parsers: tuple[str, ...] = ()
    delimiters: tuple[str, ...] = ()  # what the template writes around turns
    tokens: tuple[str, ...] = ()  # all that may be control tokens in a prompt
    eos: str = ""  # the family's end token
    rehearsal: str = ""  # a prompt in which the model makes one call again and again


class Completion(Struct, frozen=True, kw_only=True):
    prompt: str
    max_tokens: int
    sampling: Sampling = Sampling()
    asked_sampling: frozenset[str] = frozenset()  # the names in `sampling` that are no mere defaults
    samplers: Json = field(default_factory=dict)  # those of `Engine.samplers` that the caller set
    logprobs: int | None = None  # as in `Request`
    stop: tuple[str, ...] = ()
    schema: Json | None = None  # reduced; it binds from the first token
    grammar: str | None = None  # GBNF
    images: tuple[str, ...] = ()  # base64, each for its `[img-N]` in the prompt
    keep_alive: float | str | None = None

    @property
    def most_tokens(self) -> int:
        """That its prompt can have."""
        return most_tokens(len(self.prompt), len(self.images))

    def placed(self, marker: Callable[[int], str]) -> tuple[str, list[str]]:
        """The prompt with a server's markers, and the images in the order in which the template put them."""
        images: list[str] = []

        def place(found: re.Match[str]) -> str:
            images.append(self.images[int(found[1])])
            return marker(len(images) - 1)

        return _IMAGE.sub(place, self.prompt), images


class Chunk(Struct, frozen=True):
    pieces: list[str]  # as the backend sent them: each that is not empty took at least one token
    tokens: int
    prompt_tokens: int | None = None  # where the backend says so before the end
    logprobs: Sequence[Logprobs] = ()  # for each piece, where they were asked for

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class End(Struct, frozen=True, kw_only=True):
    cut: bool = False  # by the token limit or the window
    prompt_tokens: int | None = None  # cached ones included
    cached_tokens: int | None = None  # None where the backend does not say
    prefill_seconds: float = 0
    output_tokens: int | None = None

    def believed(self, completion: Completion) -> "End":
        """Without the counts that cannot be true of this completion."""
        prompt_tokens = plausible(self.prompt_tokens, completion.most_tokens)
        return structs.replace(
            self,
            prompt_tokens=prompt_tokens,
            cached_tokens=plausible(self.cached_tokens, prompt_tokens or completion.most_tokens),
            output_tokens=plausible(self.output_tokens, most_tokens(completion.max_tokens)),
        )


Output = AsyncGenerator[Chunk | End, None]


def figure(value: object) -> int | None:
    """A size from metadata that has no fixed shape. Anything else counts as not given."""
    return value if type(value) is int and 0 < value < 2**63 else None


class Revisions:
    """For servers that show how a model was launched only while it runs. Loading it is no new revision."""

    def __init__(self) -> None:
        self._launches: dict[str, object] = {}
        self._changes = Counter[str]()

    def of(self, name: str, launch: object) -> str:
        if launch is not None:
            if self._launches.get(name, launch) != launch:
                self._changes[name] += 1
            self._launches[name] = launch
        return str(self._changes[name])


class Engine(ABC):
    """One model on one backend, ready to complete raw text."""

    window: int  # the most that it can have
    adds_bos: bool = False
    constraints: Constraints = "none"
    bounds_strings: bool = True  # xgrammar allows no line break, quote or backslash in a string with a length bound
    samplers: frozenset[str] = frozenset()  # what it takes beside `Sampling`
    omits_cached: bool = False  # from its count of the prompt
    stripped: frozenset[str] = frozenset()  # markers that never reach us
    erases_control: bool = False  # no control token reaches us, or can serve as a stop word
    withheld: str = ""  # the refusal of tools, where the server takes calls out of the text
    unread: tuple[str, ...] = ()  # control tokens that reach the model as text, and cannot be sent as ids
    ids: Mapping[str, int] = MappingProxyType({})  # control tokens that the server reads only as ids
    eos: str = ""  # a token at which it is known to end without a stop word
    keeps_checkpoints: bool = False  # at the end of each prompt, for a model that can resume only from one
    cache_remedy: str = ""  # how to make its prompt cache hold more conversations; empty if it may have none

    @property
    def allotted(self) -> int:
        """The window that it has now."""
        return self.window

    @property
    def shortage(self) -> str:
        """Why its window cannot grow for now, if a growth has failed."""
        return ""

    def grow(self, tokens: int) -> bool:
        """Makes room for so many tokens, as far as `window` allows. False if nothing changed."""
        return False

    @abstractmethod
    def generate(self, completion: Completion) -> Output:
        """Chunks and then exactly one End, or an error. Closing the generator stops the backend."""

    async def tokenize(self, prompt: str) -> int | None:
        """The backend's count with its BOS, where it has a route for that."""
        return None

    async def read(self, prompt: str, images: tuple[str, ...] = ()) -> End:
        """Has the backend read a prompt into its cache, by asking for one token."""
        probe = Completion(prompt=prompt, max_tokens=1, images=images)
        ends = [item async for item in self.generate(probe) if isinstance(item, End)]
        return ends[0].believed(probe)

    async def recount(self, prompt: str, images: tuple[str, ...] = ()) -> int | None:
        """The count that comes with one generated token. It is cheap for a prompt that is still cached."""
        end = await self.read(prompt, images)
        return end.prompt_tokens


class Backend(ABC):
    kind: ClassVar[str]
    one_model: ClassVar[bool] = False  # a lone model answers to any entry's name
    ignores_names: ClassVar[bool] = False  # the server itself answers to any name
    resizes: ClassVar[bool] = False  # a request chooses the window
    may_cut_input: ClassVar[bool] = False  # it is not known to refuse a text that is too long to embed

    def __init__(self, http: Http) -> None:
        self.http = http

    @abstractmethod
    async def list_models(self) -> list[Listing]: ...

    async def load(self, name: str) -> None:
        """Ahead of `describe`, on behalf of a request, and for as long as it takes. Some servers need none."""
        return

    async def unload(self, name: str) -> None:
        """Only Ollama can."""
        return

    async def loaded(self) -> dict[str, Json]:
        """The models in memory, each with any of `size`, `size_vram`, `expires_at`, `context_length`."""
        return {listing.name: {} for listing in await self.list_models()}

    @abstractmethod
    async def describe(self, name: str, *, fully: bool = False) -> Card:
        """Never loads, evicts or interrupts a model. `fully` adds the vocabulary, which takes megabytes."""

    @abstractmethod
    async def open(self, card: Card, setup: EngineSetup) -> Engine:
        """May load the model. `card` is a full one."""

    async def render(self, card: Card, window: int, request: Request) -> str:
        """The prompt that the server's own chat route would make. May load the model, as `open` would."""
        raise InvalidRequest(f"{self.http.where} shows neither its chat template nor its prompts.", "model")

    async def embed(self, batch: Batch) -> Vectors:
        return await embed_as_openai(self.http, batch)
