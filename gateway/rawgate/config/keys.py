"""The keys of the config file, and their defaults.

The text under a key is what editors show and what docs/configuration.md lists. `make reference` writes both.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from rawgate.core.documents import Name
from rawgate.core.patterns import CallRule
from rawgate.core.request import Sampling

BACKEND_TEMPLATE = "backend"  # as a `template`: the one that the server shows
DEFAULT_MAX_TOKENS = 8192
Count = Annotated[int, Meta(ge=1)]
Duration = Annotated[str, Meta(pattern=r"^-?(\d+(\.\d+)?(ms|s|m|h))+$")]
HeaderValue = Annotated[str, Meta(pattern=r"^\s*[!-~][ -~]*\s*$")]
Key = Annotated[str, Meta(pattern=r"^\s*[!-~]+\s*$")]  # a secret read from a file often ends in a line break
Seconds = Annotated[float, Meta(gt=0)]


class BackendConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: str
    """The server's root. It may lack its scheme, or end in `/` or `/v1`."""
    kind: Literal["auto", "ollama", "llama-server", "vllm", "completions"] = "auto"
    """`ollama`, `llama-server`, `vllm` or `completions`; `auto` asks the server. See docs/backends.md."""
    memory_budget: int | str | None = None  # bytes once loaded
    """The memory that one Ollama model may take, such as `12GB`. It bounds the window. See
    docs/guardrails.md#memory."""
    api_key: Key | None = None
    """A bearer key for the server."""
    ca_file: str | None = None
    """A PEM file with the CA that signed the server's certificate."""
    max_in_flight: Count = 256
    """The most requests at the server. Further ones wait in a queue."""
    max_queue: Annotated[int, Meta(ge=0)] = 256
    """The most requests that wait. One beyond that, or one that has waited three quarters of its `timeout_seconds`,
    gets a 429 with `Retry-After`."""


class ModelConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    backend: str | tuple[str, ...] | None = None
    """A backend's name, or a list that shares the model's conversations. Without it, all that list the model. See
    docs/deployment.md#several-servers-for-one-model."""
    model: str | None = None
    """The backend's name for the model, if it is not the entry's. A llama-server with one model answers to any."""
    aliases: tuple[Name, ...] = ()
    """Patterns such as `claude-*` for further names. A name that a backend lists is never an alias."""
    keys: tuple[str, ...] | None = None
    """The named API keys that may use the model. Without it, all may. See docs/deployment.md#access."""
    allow_cloud: bool = False
    """Serves a cloud model of Ollama or a peer's model of llama-swap, whose prompts leave the machine."""
    profile: Literal["plain", "coding"] | None = None
    """A set of defaults for this entry: `coding`, or `plain` for none. See docs/configuration.md#profiles."""
    family: str | None = None
    """Decides how prompts are written and output is read. Without it, it is detected or learnt. See
    docs/families.md."""
    template: str | None = None
    """A file, a model folder or `backend`, in place of the family's template. See
    docs/families.md#bringing-your-own-template."""
    tokenizer: str | None = None
    """A `tokenizer.json`, for exact counts where the backend shows no vocabulary."""
    context: Count | None = None
    """A fixed window in tokens, never above the trained length or what llama-server was started with. Without it,
    Ollama's grows with need. Entries that share a model share the largest, because Ollama reloads a model when its
    window changes. See docs/guardrails.md#memory."""
    keep_alive: int | Duration | None = None
    """How long Ollama keeps the model loaded: seconds, `30m`, or `-1` for ever. Without it, Ollama decides."""
    read_ahead: bool = True
    """After an answer, has the idle server read the start of the next prompt. Turn it off to spare a battery. See
    docs/context.md#the-prompt-cache."""
    sampling: Sampling = Sampling()
    """Defaults for `temperature`, `top_p`, `top_k`, `min_p`, `presence_penalty`, `frequency_penalty`, `repeat_penalty`
    and `seed`."""
    max_tokens: Count = DEFAULT_MAX_TOKENS
    """The output limit of a request that sets none. At its default value, a call that is being written may finish."""
    max_reasoning_tokens: Count | None = None
    """After this much reasoning the model must answer. It is a request field too. If neither it nor a token limit is
    given, 7/8 of the default limit."""
    thinking: bool | None = None
    """Whether the model reasons, where it has a switch and the request does not say. Without it, the family decides."""
    keep_reasoning: bool = False
    """Replays the reasoning of earlier turns, so that prompts only grow. See docs/api.md#keeping-reasoning."""
    reasoning_field: Literal["reasoning", "reasoning_content", "both"] = "reasoning"
    """The field in which Chat Completions sends reasoning: `reasoning`, `reasoning_content` or `both`."""
    stream_calls: bool = False
    """Sends a call's arguments while they are written. See docs/structured-output.md#streamed-calls."""
    heartbeat_seconds: Seconds = 10
    """The longest silence in a stream."""
    on_context_loss: Literal["error", "warn"] = "error"
    """`error` refuses a request of which the model did not get everything; `warn` only counts and logs it. See
    docs/context.md."""
    on_overflow: Literal["error", "trim"] = "error"
    """`error` refuses a prompt that does not fit; `trim` shortens its history. See docs/context.md#overflow."""
    on_invalid_call: Literal["error", "pass"] = "error"
    """`error` gives a 422 for a call that stays invalid; `pass` delivers it, unless its tool is strict. See
    docs/structured-output.md#mending."""
    max_generations: Count = 8
    """The generations that one request may take, mending included."""
    timeout_seconds: Seconds = 590
    """The time for a whole request, mending included. OpenAI's and Anthropic's SDKs give up at 600, and try again."""
    stall_seconds: Seconds = 120
    """The longest silence of the backend. Before the first token it is five times as long, plus a second for each 20
    prompt tokens."""
    allow_greedy: bool = False
    """Keeps a temperature of 0 while the model reasons, in place of the family's own value."""
    stop_repetition: bool = True
    """Stops output that cycles. See docs/guardrails.md#repetition."""
    tools: tuple[Name, ...] | None = None
    """Patterns of the tools that the model is offered. Without it, all that the request has."""
    tool_search: bool | Literal["auto"] | None = None
    """Shows the model every tool's name but only a few definitions: `true`, `false`, or `auto` where definitions take
    over 30% of the window. Without it, only where the prompt would otherwise not fit. See
    docs/guardrails.md#tool-search."""
    min_call_probability: Annotated[float, Meta(ge=0, le=1)] | None = None
    """Below this probability of opening a call, the model answers a user's message in words. Let `rawgate eval --fit`
    choose it. See docs/fitting.md."""
    stop_tool_loops: bool = True
    """Holds back a call that begins the same cycle again. See docs/guardrails.md#tool-loops."""
    loop_notes: Count = 1
    """How often the model is told of a loop, and may try again, before the request fails."""
    polling_tools: tuple[Name, ...] = ("*wait*", "*poll*", "*status*", "*output*", "*sleep*", "write_stdin")
    """Patterns of the tools that wait for something, and so may rightly repeat."""
    max_polls: Count = 50
    """How often a cycle that waits or steps may run with the same results."""
    max_steps: Count | None = None
    """The most replies with calls since the last user message. The model must then answer in words."""
    must_call: tuple[Name, ...] = ()
    """Tools that must have succeeded before the model may answer in words. See
    docs/guardrails.md#calls-that-must-be-made."""
    on_missing_call: Literal["force", "error"] = "error"
    """For a tool of `must_call` that was never called: `error` tells the model, and then gives a 422; `force` makes
    the model call it, with arguments that it may have to make up."""
    requires: dict[Name, tuple[Name, ...]] = field(default_factory=dict)
    """For each tool or pattern, the tools that must have succeeded before it. See docs/guardrails.md#calls-in-order."""
    on_unsupported_answer: Literal["warn", "error"] = "warn"
    """For an answer that names a file, address or code from nowhere: `warn` raises an alarm; `error` tells the model,
    and then gives a 422. See docs/rules.md#unsupported-answers."""
    deny: tuple[Name | CallRule, ...] = ()
    """Patterns of tools, or rules on their arguments, for calls that are never delivered. See docs/rules.md."""
    approve: tuple[Name | CallRule, ...] = ()
    """The same, for calls that wait for a person's consent. See docs/guardrails.md#consent."""
    approval_seconds: Seconds = 240
    """How long a call waits before it counts as refused. Keep it under `timeout_seconds`, and at about four minutes or
    less, since clients give up."""

    @property
    def backends(self) -> tuple[str, ...]:
        """Empty where any backend that lists the model may serve it."""
        if isinstance(self.backend, str):
            return (self.backend,)
        return self.backend or ()


class NamedKey(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=64)]
    """Stands for the key in logs, in metrics and in an entry's `keys`. Two keys may share one."""
    key: Key
    """The secret, usually as `${NAME}`."""
    role: Literal["client", "operator"] = "client"
    """A `client` may only use models. An `operator` also gets the status and review pages, metrics and approvals."""


class AuditConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    path: str
    """The file. Give each gateway process its own."""
    max_megabytes: Annotated[float, Meta(gt=0)] = 100
    """The size at which the file is rotated."""
    keep: Count = 5
    """How many rotated files are kept."""


class TraceConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    endpoint: str
    """The collector's root, or its `/v1/traces`. Phoenix takes spans at its own port, 6006."""
    headers: dict[Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+$")], HeaderValue] = field(default_factory=dict)
    """Sent with the spans, such as `{authorization: "Bearer ${OTLP_KEY}"}`."""
    service_name: str = "rawgate"
    """The `service.name` of the spans."""
    content: bool = False
    """Sends prompts and outputs too. Everyone who can read the traces can then read them."""


class Limits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    body_megabytes: Annotated[float, Meta(gt=0)] = 32
    """One request's body. Beyond it, 413."""
    held_megabytes: Annotated[float, Meta(gt=0)] | None = None
    """The bodies of all open requests. Beyond it, 429 with `Retry-After`. It must be at least twice `body_megabytes`.
    Without it, four times that, and at least 128."""
    messages: Count = 10_000
    """The most messages in one request."""
    tools: Count = 512
    """The most tools in one request."""
    stored_megabytes: Annotated[float, Meta(gt=0)] = 64
    """The room for stored responses."""
    stored_seconds: Seconds = 3600
    """How long an unused stored response is kept."""

    def __post_init__(self) -> None:
        if self.held_bytes < 2 * self.body_bytes:
            raise ValueError("`held_megabytes` must be at least twice `body_megabytes`")

    @property
    def held_bytes(self) -> int:
        megabytes = self.held_megabytes or max(128, 4 * self.body_megabytes)
        return int(megabytes * 2**20)

    @property
    def stored_bytes(self) -> int:
        return int(self.stored_megabytes * 2**20)

    @property
    def body_bytes(self) -> int:
        return int(self.body_megabytes * 2**20)


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    listen: str = "127.0.0.1:11500"
    """The address and port."""
    backends: dict[str, BackendConfig] = field(default_factory=dict)
    """Model servers by name. Without it, one Ollama, named `local`."""
    models: dict[str, ModelConfig] = field(default_factory=dict)
    """Entries by served name. A model that a backend lists is served without one."""
    defaults: ModelConfig = ModelConfig()
    """Any key of an entry. It applies to every model."""
    family_dirs: tuple[str, ...] = ()
    """Folders with more family specs and templates."""
    api_keys: tuple[Key | NamedKey, ...] = ()
    """Keys that every route but `/health` and `/ready` then needs: `{name, key, role}`, or a string with all rights.
    See docs/deployment.md#access."""
    allow_unauthenticated: bool = False
    """Allows listening beyond loopback with no key."""
    allowed_hosts: tuple[Name, ...] = ()
    """Further host names or patterns that a gateway with no keys answers to."""
    limits: Limits = Limits()
    """Bounds on requests and on stored responses."""
    store_responses: bool = True
    """Keeps responses in memory for `previous_response_id`. See docs/responses-and-messages.md#stored-responses."""
    capture: bool = False
    """Shows recent prompts and outputs on the status page."""
    audit_log: AuditConfig | None = None
    """A file for every request with its prompts and outputs: a path, or a mapping. See docs/audit.md."""
    traces: TraceConfig | None = None
    """An OpenTelemetry collector: its URL, or a mapping. See docs/monitoring.md#traces."""
    approval_webhook: Annotated[str, Meta(pattern=r"^https?://\S+$")] | None = None
    """A URL that is told of each call that waits for consent. See docs/guardrails.md#consent."""
