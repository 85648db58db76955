"""The settings of a request that every API takes, in any API's spelling."""

from typing import Any, Literal, TypeVar

from msgspec import Struct, structs

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json, Request, ResponseFormat, Sampling, Tuning
from rawgate.protocols import base, fields
from rawgate.protocols.base import Count, Name, Penalty, Probability, Temperature, TokenLimit, TopK

B = TypeVar("B", bound="SamplingFields")

_KEEPS_REASONING = {"all_turns": True, "current_turn": False}


class _Samplers(Struct, kw_only=True):
    """Sampling that only some backends take."""

    repeat_last_n: TopK | None = None
    typical_p: Probability | None = None
    num_keep: TopK | None = None
    mirostat: Literal[0, 1, 2] | None = None
    mirostat_tau: float | None = None
    mirostat_eta: float | None = None
    dry_multiplier: float | None = None
    dry_base: float | None = None
    dry_allowed_length: Count | None = None
    dry_penalty_last_n: TopK | None = None
    dry_sequence_breakers: list[str] | str | None = None
    xtc_probability: Probability | None = None
    xtc_threshold: float | None = None
    dynatemp_range: float | None = None
    dynatemp_exponent: float | None = None
    adaptive_target: float | None = None
    adaptive_decay: float | None = None
    top_n_sigma: float | None = None
    samplers: list[str] | str | None = None
    min_keep: Count | None = None
    min_tokens: Count | None = None
    stop_token_ids: list[Count] | None = None
    logit_bias: dict[str, float | bool] | list[tuple[int | str, float | bool]] | None = None  # pairs are llama-server's


class SamplingFields(_Samplers, kw_only=True):
    model: Name
    stream: bool | None = None
    temperature: Temperature | None = None
    top_p: Probability | None = None
    top_k: TopK | None = None
    min_p: Probability | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    repeat_penalty: Temperature | None = None
    seed: int | None = None
    stop: str | list[str] | None = None

    def sampling(self) -> Sampling:
        return Sampling(
            temperature=self.temperature,
            top_p=self.top_p,
            top_k=self.top_k and max(self.top_k, 0),
            min_p=self.min_p,
            presence_penalty=self.presence_penalty,
            frequency_penalty=self.frequency_penalty,
            repeat_penalty=self.repeat_penalty or None,
            seed=base.seed32(self.seed),
        )

    def request(self) -> Request:
        """A request with these settings, and no messages yet."""
        return Request(
            model=self.model,
            messages=(),
            sampling=self.sampling(),
            samplers=self._samplers(),
            stop=base.stop_words(self.stop),
            stream=bool(self.stream),
        )

    def _samplers(self) -> Json:
        values = {name: getattr(self, name) for name in _Samplers.__struct_fields__}
        values["typical_p"] = self.typical_p or None  # Go's zero value would leave one token to choose from
        return {name: value for name, value in values.items() if value not in (None, "", [], {})}


def wanted_logprobs(logprobs: bool | None, top: int | None) -> int | None:
    if top and not logprobs:
        raise InvalidRequest("`top_logprobs` needs `logprobs: true`.", "top_logprobs")
    return (top or 0) if logprobs else None


class Reasoning(Struct):
    effort: str | None = None
    summary: str | None = None
    context: str | None = None
    # OpenRouter's
    enabled: bool | None = None
    max_tokens: Count | None = None


class _Thinking(Struct):
    type: Name | None = None
    budget_tokens: Count | None = None
    clear_thinking: bool | None = None  # Z.ai's
    keep: str | None = None  # Moonshot's


class _JsonSchema(Struct):
    schema: Json | None = None
    description: str | None = None


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _JsonSchema | None = None
    schema: Json | None = None  # as Anthropic and llama-server spell it
    description: str | None = None


class _Output(Struct):
    effort: str | None = None
    format: _Format | None = None


class _CacheOptions(Struct):
    prewarm: bool | None = None


class Settings(SamplingFields, kw_only=True):
    """The settings of a request that is rendered with a chat template."""

    parallel_tool_calls: bool | None = None
    response_format: _Format | None = None
    output_format: _Format | None = None
    output_config: Json | None = None
    format: str | Json | None = None
    chat_template_kwargs: Json | None = None
    documents: list[Any] | None = None
    prompt_cache_options: _CacheOptions | None = None
    reasoning: Reasoning | bool | str | None = None
    reasoning_effort: str | None = None
    max_reasoning_tokens: TokenLimit | None = None
    thinking: _Thinking | bool | str | None = None
    think: bool | int | str | None = None  # a number is a budget of tokens
    enable_thinking: bool | None = None
    preserve_thinking: bool | None = None
    clear_thinking: bool | None = None
    rawgate: Tuning | None = None

    def request(self) -> Request:
        output = fields.read("setting", self.output_config or {}, _Output, "output_config")
        reasoning = self.reasoning if isinstance(self.reasoning, Reasoning) else Reasoning()
        thinking = self.thinking if isinstance(self.thinking, _Thinking) else _Thinking()
        efforts = (self.reasoning_effort, reasoning.effort, output.effort, self.think, self.reasoning)
        budgets = (self.max_reasoning_tokens, thinking.budget_tokens, reasoning.max_tokens, self.think)
        return structs.replace(
            super().request(),
            parallel_calls=self.parallel_tool_calls is not False,
            response_format=self._format(output),
            only_warms=bool(self.prompt_cache_options and self.prompt_cache_options.prewarm),
            thinking=self._thinks(reasoning, thinking),
            reasoning_effort=next((effort for effort in efforts if effort and isinstance(effort, str)), None),
            max_reasoning_tokens=next((budget for budget in budgets if type(budget) is int and budget > 0), None),
            keep_reasoning=self._keeps_reasoning(reasoning, thinking),
            template_kwargs=self._template_kwargs(),
            tuning=self.rawgate,
        )

    def _thinks(self, reasoning: Reasoning, thinking: _Thinking) -> bool | None:
        word = self.thinking if isinstance(self.thinking, str) else thinking.type
        switched = word != "disabled" if word else None
        switches = (self.enable_thinking, self.think, self.thinking, switched, reasoning.enabled, self.reasoning)
        return next((bool(switch) for switch in switches if isinstance(switch, int)), None)

    def _keeps_reasoning(self, reasoning: Reasoning, thinking: _Thinking) -> bool | None:
        for clears in (thinking.clear_thinking, self.clear_thinking):
            if clears is not None:
                return not clears
        if thinking.keep == "all":
            return True
        return _KEEPS_REASONING.get(reasoning.context or "", self.preserve_thinking)

    def _template_kwargs(self) -> Json:
        kwargs = self.chat_template_kwargs or {}
        if not self.documents:
            return kwargs
        if kwargs.get("documents") and kwargs["documents"] != self.documents:
            raise InvalidRequest("`documents` differs from `chat_template_kwargs.documents`. Send one.", "documents")
        return kwargs | {"documents": self.documents}

    def _format(self, output: _Output) -> ResponseFormat | None:
        formats = (
            _response_format(self.response_format, "response_format"),
            _response_format(output.format, "output_config.format"),
            _response_format(self.output_format, "output_format"),
            _ollama_format(self.format),
        )
        return next(filter(None, formats), None)


def read_settings(body: Json, kind: type[B]) -> B:
    """Decodes a request's fields, also those that a client has put under the key `extra_body`."""
    return fields.read("request", body, kind, inner=("options", "extra_body"))


def limited(request: Request, max_tokens: int | None) -> Request:
    """Sets the token limit. Backends read a limit of 0 as none, so a request that only warms the cache gets 1."""
    only_warms = request.only_warms or max_tokens == 0
    return structs.replace(request, max_tokens=1 if only_warms else max_tokens, only_warms=only_warms)


def _response_format(wanted: _Format | None, at: str) -> ResponseFormat | None:
    if wanted is None or wanted.type == "text":
        return None
    named = wanted.json_schema or _JsonSchema()
    schema = wanted.schema if named.schema is None else named.schema
    if schema is None and wanted.type == "json_schema":
        place = "json_schema.schema" if at == "response_format" else "schema"
        raise InvalidRequest(f"`{at}.{place}` is missing.", at)
    return ResponseFormat(schema, named.description or wanted.description or "")


def _ollama_format(wanted: str | Json | None) -> ResponseFormat | None:
    if isinstance(wanted, dict):
        return ResponseFormat(wanted or None)
    if wanted and wanted != "json":
        raise InvalidRequest('`format` must be "json" or a JSON schema, as an object.', "format")
    return ResponseFormat() if wanted else None
