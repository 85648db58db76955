"""Every field that the APIs know, and what becomes of it.

A field that matters is read by the decoder, under this name or another of its row, or else it is refused. So a decoder
cannot drop one by leaving it out. Harmless fields and unknown ones pass.
"""

from collections.abc import Container
from contextlib import suppress
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import Struct, ValidationError, convert

from rawgate.core.errors import InvalidRequest
from rawgate.core.request import Json
from rawgate.protocols.base import typed

S = TypeVar("S", bound=Struct)
Place = Literal["request", "setting", "message", "part", "call", "tool", "template"]

EMPTY: tuple[Any, ...] = (None, False, "", [], {})  # and 0, which equals False. Go clients send these for every field
_WHOLE = "Leave it out, and send the whole conversation."


class Row(NamedTuple):
    names: tuple[str, ...]  # spellings of one thing
    idle: tuple[Any, ...] | None  # the values that ask for nothing; None if no value asks for anything
    remedy: str = "Leave it out."
    ranked: bool = False  # the API's own spelling counts for more than the others

    def asks(self, value: Any) -> bool:
        return self.idle is not None and value is not None and value not in self.idle


def _same(names: str, *idle: Any, ranked: bool = False) -> list[Row]:
    return [Row(tuple(names.split()), (*EMPTY, *idle), ranked=ranked)]


def _each(names: str, *idle: Any, empty: tuple[Any, ...] = EMPTY, remedy: str = "Leave it out.") -> list[Row]:
    return [Row((name,), (*empty, *idle), remedy) for name in names.split()]


def _harmless(names: str) -> list[Row]:
    return [Row((name,), None) for name in names.split()]


_ROWS: dict[Place, list[Row]] = {
    # Ollama's `options` count as part of the request.
    "request": [
        # Content
        *_each("model messages input prompt suffix images documents tools mcp_servers rawgate"),
        *_each("chat_template_kwargs", {"enable_thinking": False}),
        *_same("system instructions system_prompt"),
        *_each("contents prompt_embeds input_prefix input_suffix input_extra"),
        *_each("functions", remedy="Send them in `tools`."),
        # State that another server holds
        *_each("previous_response_id conversation context container background", remedy=_WHOLE),
        *_each("thread", {"type": "create"}, remedy=_WHOLE),
        *_each("resumption", {"type": "enabled"}, {"type": "disabled"}, remedy=_WHOLE),
        *_each("compaction", remedy="Leave it out, and ask for a summary in a message."),
        # The form of the answer
        *_same("max_tokens max_completion_tokens max_output_tokens num_predict n_predict", -1, -2, ranked=True),
        *_each("max_new_tokens", remedy="Send it as `max_tokens`."),
        *_same("stop stop_sequences"),
        *_each("tool_choice function_call", "auto", "none"),
        *_each("parallel_tool_calls add_generation_prompt", True, empty=()),
        *_each("response_format", {"type": "text"}),
        *_each("text", {"format": {"type": "text"}}),
        *_each("format output_config output_format"),
        *_each("grammar json_schema regex ebnf structured_outputs", remedy="Ask for a response format instead."),
        *_each("guided_json guided_regex guided_choice guided_grammar", remedy="Ask for a response format instead."),
        *_each("n best_of n_cmpl", 1, empty=()),
        *_each("modalities", ["text"]),
        *_each("logprobs top_logprobs prompt_logprobs n_probs logit_bias echo include_stop_str_in_output"),
        *_each("raw template chat_template continue_final_message _debug_render_only truncate_prompt_tokens"),
        *_each("width height steps lora lora_path mm_processor_kwargs multi_agent"),
        *_each("audio web_search_options moderation", empty=()),
        # Thinking
        *_each("think thinking reasoning enable_thinking preserve_thinking clear_thinking"),
        *_each("reasoning_effort", "none"),
        *_same("max_reasoning_tokens thinking_budget thinking_budget_tokens thinking_token_budget", -1, ranked=True),
        *_each("reasoning_budget_tokens", -1, remedy="Send it as `max_reasoning_tokens`."),
        # Sampling that every backend takes
        *_each("temperature top_p top_k min_p presence_penalty frequency_penalty seed"),
        *_same("repeat_penalty repetition_penalty", ranked=True),
        # Sampling that some backends take
        *_each("repeat_last_n", 64),
        *_each("typical_p", 1),
        *_each("top_n_sigma adaptive_target", -1),
        *_each("mirostat dry_multiplier xtc_probability dynatemp_range samplers min_keep min_tokens stop_token_ids"),
        # These only tune one of the above, or a shift of the context, which is off.
        *_harmless("mirostat_tau mirostat_eta dry_base dry_allowed_length dry_penalty_last_n dry_sequence_breakers"),
        *_harmless("xtc_threshold dynatemp_exponent adaptive_decay num_keep n_keep"),
        # Sampling that no backend takes, or that would keep a reply from ending
        *_each("tfs_z length_penalty", 1),
        *_each("top_a ignore_eos use_beam_search bad_words allowed_token_ids logits_processors n_indent"),
        # Delivery, billing, caches and records
        *_harmless("stream stream_options store include metadata user safety_identifier user_profile_id workspace_id"),
        *_harmless("service_tier speed inference_geo billing_policy access_programs storage_routing diagnostics betas"),
        *_harmless("cache_control prompt_cache_key prompt_cache_options prompt_cache_retention prediction image"),
        # For what never happens here: hosted calls, background runs, and refusals by a vendor's policy.
        *_harmless("max_tool_calls background_options server_timeout_minutes fallbacks fallback_credit_token"),
        # Leave to shorten the prompt. The entry's `on_overflow` decides.
        *_harmless("context_management truncation truncate shift"),
        # How Ollama runs a model. It no longer reads `penalize_newline`.
        *_harmless("options keep_alive num_ctx num_batch num_gpu main_gpu num_thread numa low_vram use_mmap use_mlock"),
        *_harmless("logits_all vocab_only embedding_only f16_kv penalize_newline"),
        # A hint to models that were trained on it, as no local one is.
        *_harmless("verbosity"),
    ],
    # Inside `thinking`, `reasoning`, `text`, `output_config`, `tool_choice` and the formats.
    "setting": [
        *_each("effort budget_tokens context format json_schema schema description task_budget"),
        *_each("function custom allowed_tools tools disable_parallel_tool_use"),
        *_harmless("type name strict summary generate_summary display block_binding verbosity mode experimental"),
    ],
    # Also the items of Responses that are messages or results.
    "message": [
        *_same("content output text parts message"),
        *_same("reasoning reasoning_content reasoning_text thinking", ranked=True),
        *_same("tool_call_id call_id tool_use_id"),
        *_each("role name tool_name images refusal tool_calls function_call is_error output_config prefix partial"),
        *_each("thinking_blocks reasoning_details audio audios videos files attachments documents tools"),
        *_each("clear_at", "never"),
        *_harmless("type id status phase namespace toolset_name caller annotations cache_control"),
    ],
    "part": [
        *_same("text content value"),
        *_same("thinking reasoning"),
        *_each("summary refusal image_url images input arguments output tool_use_id is_error"),
        *_each("tool_name tool tool_changes"),
        # A part that has one of these is decoded by its kind, or else reported as not shown.
        *_harmless("source title context name file file_id file_data file_url filename input_audio audio_url format"),
        *_harmless("encrypted_content"),
        *_harmless("type id index status signature detail transformations citations annotations logprobs _meta"),
        *_harmless("caller toolset_name cache_control prompt_cache_breakpoint"),
    ],
    # A past call.
    "call": [
        *_same("arguments input args parameters"),
        *_each("name namespace"),
        *_harmless("type function custom id call_id index status async caller toolset_name cache_control"),
    ],
    "tool": [
        *_same("parameters input_schema inputSchema parametersJsonSchema schema"),
        *_same("output_schema outputSchema"),
        *_each("name description input_examples strict format tools function custom"),
        # No code runs here, so every call is direct. Where nothing could load a deferred tool, it is listed.
        *_harmless("type allowed_callers async defer_loading eager_input_streaming cache_control"),
    ],
    # Inside `chat_template_kwargs`: what publishers' templates read, beside the switches for thinking.
    "template": [
        *_each("documents controls system messages"),
        *_same("tools available_tools custom_tools builtin_tools xml_tools python_tools"),
        *_each("date_string model_identity developer_preamble response_format enable_citations add_vision_id"),
        *_each("tools_in_user_message"),
    ],
}
FIELDS = {place: {name: row for row in rows for name in row.names} for place, rows in _ROWS.items()}


def asks(place: Place, name: str, value: Any) -> bool:
    """Whether to ignore this value would lose content or change the answer."""
    row = FIELDS[place].get(name)
    return row is not None and row.asks(value)


def read(place: Place, given: Any, kind: type[S], at: str = "", inner: tuple[str, ...] = ()) -> S:
    """Decodes an object, and refuses what matters and has no field in `kind`.

    The fields of the objects under the keys `inner` count as its own.
    """
    if not isinstance(given, dict):
        return typed(given, kind, at)
    flat = _flattened(given, inner)
    if flat is not None and flat.keys() <= _expected(place, kind):
        with suppress(ValidationError):  # it is raised again below, with its place
            return convert(flat, kind)
    known = kind.__struct_fields__
    values = {name: value for name, value in given.items() if name in known}
    paths: dict[str, str] = {}
    for path, name, value in _strays(given, known, inner, at):
        row = FIELDS[place].get(name)
        spellings = (name, *row.names) if row else (name,)
        target = next((spelling for spelling in spellings if spelling in known), None)
        is_asked = row is not None and row.asks(value)
        if target == name and values.get(name) is None:
            values[name], paths[name] = value, path
        elif row is None or not is_asked:
            continue
        elif target is None:
            raise _refusal(path, at, f"rawgate cannot honour it here, and it would change the answer. {row.remedy}")
        elif values.get(target) in EMPTY:
            values[target], paths[target] = value, path
        elif values[target] != value and not row.ranked:
            raise _refusal(path, at, f"it differs from `{paths.get(target, target)}`. Send only one of them.")
    return typed(values, kind, at, paths)


def _flattened(given: Json, inner: tuple[str, ...]) -> Json | None:
    """The object's fields beside those of its inner objects. None if that would hide one."""
    flat = given
    for key in inner:
        if key in given:
            fields = given[key]
            if not isinstance(fields, dict) or not flat.keys().isdisjoint(fields):
                return None
            flat = flat | fields
            del flat[key]
    return flat


@cache
def _expected(place: Place, kind: type[Struct]) -> frozenset[str]:
    """The fields that need no second look: the decoder's own, and the harmless ones."""
    harmless = [name for name, row in FIELDS[place].items() if row.idle is None]
    return frozenset((*kind.__struct_fields__, *harmless))


def _strays(given: Json, known: Container[str], inner: tuple[str, ...], at: str) -> list[tuple[str, str, Any]]:
    """The fields that do not stand where the decoder looks for them, each with its path."""
    strays = []
    for key in inner:
        if given.get(key) not in EMPTY:
            fields = typed(given[key], Json, _joined(at, key))
            strays += [(f"{key}.{name}", name, value) for name, value in fields.items()]
    return strays + [(name, name, value) for name, value in given.items() if name not in known and name not in inner]


def _refusal(path: str, at: str, reason: str) -> InvalidRequest:
    param = _joined(at, path)
    return InvalidRequest(f"`{param}`: {reason}", param)


def _joined(at: str, path: str) -> str:
    return f"{at}.{path}" if at else path
