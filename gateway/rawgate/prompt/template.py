"""Renders a request as the text that a model is given."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Self

import jinja2
from jinja2 import meta

from rawgate.core.documents import read_text
from rawgate.core.errors import ConfigError, InvalidRequest
from rawgate.core.request import Request
from rawgate.families.spec import Family
from rawgate.prompt.environment import BUILT_IN, built_in_environment, folder_environment, third_party_environment
from rawgate.prompt.variables import template_variables, with_string_arguments


class Template:
    """A chat template bound to a family. `origin` names it in errors."""

    def __init__(
        self, family: Family, origin: str, compiled: Callable[[], jinja2.Template], bos: str, eos: str, *, own: bool
    ) -> None:
        self.family, self.origin = family, origin
        self._compiled, self._own = compiled, own
        self.built_in = own and origin == Path(origin).name
        self._tokens = {"bos_token": bos, "eos_token": eos}

    @classmethod
    def load(cls, family: Family) -> Self:
        """The family's own template. A built-in one is compiled on first use, a user's at once and in a sandbox."""
        if family.template is None:
            raise ConfigError(
                f"The family `{family.name}` has no template of its own. Set `template:` in the model's entry."
            )
        path = Path(family.template).resolve()
        if not path.is_file():
            raise ConfigError(f"{path}: the template of the family `{family.name}` does not exist.")
        if path.parent == BUILT_IN:
            lazy = cache(lambda: built_in_environment().get_template(path.name))
            return cls(family, path.name, lazy, family.bos, family.eos, own=True)
        compiled = _compile_file(folder_environment(), str(path))
        return cls(family, str(path), lambda: compiled, family.bos, family.eos, own=True)

    @classmethod
    def from_source(cls, family: Family, source: str, origin: str, bos: str = "", eos: str = "") -> Self:
        """A third party's template, rendered as transformers does. The family's tokens stand in for missing ones."""
        with _compiling(origin):
            compiled = third_party_environment().from_string(source)
        return cls(family, origin, lambda: compiled, bos or family.bos, eos or family.eos, own=False)

    def render(self, request: Request) -> str:
        """The prompt for a normalised history, generation prompt included."""
        # Built-in templates read `turns` alone.
        variables = template_variables(self.family, request, with_turns=self._own, with_messages=not self.built_in)
        variables |= self._tokens
        compiled = self._compiled()
        try:
            try:
                return compiled.render(variables)
            except TypeError:  # some publishers' templates join the arguments to a string
                return compiled.render(with_string_arguments(variables))
        except Exception as error:  # a template is a program, and can fail in any way
            cause = str(error) if isinstance(error, jinja2.TemplateError) else f"{type(error).__name__}: {error}"
            message = f"The chat template {self.origin} cannot render this request: {cause}"
            raise InvalidRequest(message, "messages") from error


def _compile_file(environment: jinja2.Environment, path: str, users: tuple[str, ...] = ()) -> jinja2.Template:
    """Compiles what the file imports too, so that a fault there shows at start-up and not in a request."""
    with _compiling(path):
        for name in filter(None, meta.find_referenced_templates(environment.parse(read_text(Path(path))))):
            if (needed := environment.join_path(name, path)) in users:
                raise ConfigError(f"{path}: needs `{name}`, which needs this template in turn.")
            _compile_file(environment, needed, (*users, path))
        return environment.get_template(path)


@contextmanager
def _compiling(origin: str) -> Iterator[None]:
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        raise ConfigError(f"{origin}, line {error.lineno}: not a valid Jinja template: {error.message}") from None
    except (jinja2.TemplateError, SyntaxError, RecursionError) as error:
        raise ConfigError(f"{origin}: not a usable template: {error}.") from None
