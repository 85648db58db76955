"""The three Jinja environments: for built-in templates, for those in a user's folder, and for third parties'."""

from collections.abc import Callable, MutableMapping
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import jinja2
from jinja2 import nodes
from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from rawgate.core import model_json
from rawgate.families.library import data_folder
from rawgate.families.notations import bare_literal, python_literal
from rawgate.prompt.frames import fill, type_name
from rawgate.prompt.literals import to_json, tool_json
from rawgate.prompt.schemas import openapi_literal, openapi_schema
from rawgate.prompt.turns import merge_into_user
from rawgate.prompt.typescript import typescript_parameters

E = TypeVar("E", bound=jinja2.Environment)
BUILT_IN = data_folder("templates").resolve()


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _strftime_now(pattern: str) -> str:
    return datetime.now().strftime(pattern)


_FUNCTIONS = {"raise_exception": _raise_exception, "strftime_now": _strftime_now}
GLOBAL_NAMES = frozenset({*DEFAULT_NAMESPACE, *_FUNCTIONS})


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's tokens for training. Here it only prints its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


class _Sandbox(ImmutableSandboxedEnvironment):
    """Folds no constants, so that a costly expression fails only the requests that reach it."""

    intercepted_binops = frozenset({"+"})

    def __init__(self, **options: Any) -> None:
        # Jinja folds what is printed even when it does not optimise, unless `finalize` needs the context.
        super().__init__(optimized=False, finalize=jinja2.pass_context(lambda _, value: value), **options)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Adds an object to a string as JSON. Some publishers' templates take a call's arguments for a string."""
        if isinstance(left, str) and isinstance(right, dict):
            return left + model_json.dumps(right)
        if isinstance(left, dict) and isinstance(right, str):
            return model_json.dumps(left) + right
        return left + right


class _FolderSandbox(_Sandbox):
    """Templates go by their full paths, so that a user's file never stands in for one that ours import."""

    def join_path(self, template: str, parent: str) -> str:
        """Beside the template that names it, else built in. A file may so extend the built-in one of its name."""
        if not Path(template).anchor and ".." not in Path(template).parts:
            for path in (Path(parent).parent / template, BUILT_IN / template):
                if path != Path(parent) and path.is_file():
                    return str(path)
        raise jinja2.TemplateNotFound(
            template, f"there is no template `{template}` beside it or among the built-in ones"
        )


class _PlainContext(Context):
    """Jinja asks each callable whether it wants the context. In our templates none does."""

    def call(self, function: Any, /, *args: Any, _loop_vars: Any = None, _block_vars: Any = None, **kwargs: Any) -> Any:
        return function(*args, **kwargs)


class _Plain(jinja2.Environment):
    """Leaves out the generality that built-in templates have no use for, and that every request would pay for."""

    context_class = _PlainContext

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        return {**self.globals, **(d or {})}


def _like_transformers(kind: type[E], loader: jinja2.BaseLoader | None = None) -> E:
    environment = kind(
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=[loopcontrols, _GenerationTag],
        loader=loader,
        auto_reload=False,
    )
    environment.filters["tojson"] = to_json
    environment.globals.update(_FUNCTIONS)
    return environment


def _with_our_filters(environment: E) -> E:
    for function in (
        bare_literal,
        tool_json,
        python_literal,
        openapi_schema,
        openapi_literal,
        typescript_parameters,
        merge_into_user,
        fill,
        type_name,
    ):
        environment.filters[function.__name__] = function
    return environment


@cache
def built_in_environment() -> jinja2.Environment:
    return _with_our_filters(_like_transformers(_Plain, jinja2.FileSystemLoader(BUILT_IN)))


def folder_environment(read: Callable[[str], str]) -> jinja2.Environment:
    """A new one each time, so that loading a family again reads its files again."""
    return _with_our_filters(_like_transformers(_FolderSandbox, jinja2.FunctionLoader(read)))


@cache
def third_party_environment() -> jinja2.Environment:
    return _like_transformers(_Sandbox)
