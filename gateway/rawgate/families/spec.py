"""A family spec: everything that rawgate knows about one model family."""

import re
import string
from typing import Literal

from msgspec import Struct, field

from rawgate.core.request import Json, Sampling
from rawgate.families.syntax import Syntax


class Rule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One way to recognise a family. Every condition that is given must hold."""

    name: str | None = None  # a regular expression, searched in the model's names
    architecture: tuple[str, ...] = ()  # any of these
    renderer: tuple[str, ...] = ()  # any of these, as Ollama's RENDERER or PARSER
    template: tuple[str, ...] = ()  # all of these occur in the chat template
    tokens: tuple[str, ...] = ()  # all of these are special tokens
    vocabulary_size: int | None = None
    min_billions: float | None = None
    max_billions: float | None = None
    not_name: str | None = None  # a regular expression that none of the names may match
    not_template: tuple[str, ...] = ()  # none of these occurs in the chat template
    not_tokens: tuple[str, ...] = ()  # none of these is a special token
    last_resort: bool = False  # any other rule that holds wins over this one

    def __post_init__(self) -> None:
        for key, pattern in (("name", self.name), ("not_name", self.not_name)):
            try:
                re.compile(pattern or "")
            except re.error as error:
                raise ValueError(f"`{key}` is not a regular expression: {error}") from None


class Gap(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a model is asked for the text between a prefix and a suffix."""

    prompt: str
    stop: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if set(string.Template(self.prompt).get_identifiers()) != {"prefix", "suffix"}:
            raise ValueError("`prompt` must hold `$prefix` and `$suffix`, and no other hole")

    def around(self, prefix: str, suffix: str) -> str:
        return string.Template(self.prompt).safe_substitute(prefix=prefix, suffix=suffix)


class Family(Syntax, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    template: str | None = None  # a path once loaded; None where the model's own template is used
    variables: Json = field(default_factory=dict)  # given to the template, so that variants can share one
    bos: str = ""
    eos: str = ""
    delimiters: tuple[str, ...] = ()  # control tokens of the template that look neither like <this> nor like [THIS]
    thinks: Literal["never", "on_request", "by_default", "always"] = "never"
    thinking_switch: str = "enable_thinking"
    thinking_modes: dict[str, bool] = field(default_factory=dict)  # the switch's words, and whether each one thinks
    effort_variable: str = "reasoning_effort"
    soft_switches: dict[str, bool] = field(default_factory=dict)  # words in a message that turn thinking on or off
    efforts: dict[str, str] = field(default_factory=dict)  # a caller's reasoning_effort to the template's word
    late_system: Literal["system", "user"] = "system"  # the role of a system message that is not the first
    call_ids: str | None = None  # "alnum9", or a pattern with $name and $index; None leaves ids as they are
    repeats_calls: bool = False  # with nothing left to do, it makes its last call again instead of answering
    answers_in_reasoning: bool = False  # after a result, it writes its answer in a thought that it leaves open
    suffix: Gap | None = None
    sampling: Sampling = Sampling()
    ollama_parsers: tuple[str, ...] = ()  # Ollama PARSERs that keep this family's markers and never fail a request
    detect: tuple[Rule, ...] = ()
