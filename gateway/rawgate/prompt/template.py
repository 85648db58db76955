"""Renders a request as the text that a model is given."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Self

from rawgate.core.errors import ConfigError, Interrupted, InvalidRequest
from rawgate.core.request import Json, Request
from rawgate.families.spec import Family
from rawgate.prompt import isolation
from rawgate.prompt.environment import BUILT_IN, built_in_environment
from rawgate.prompt.programs import Program, cause_of
from rawgate.prompt.variables import template_variables


class Template:
    """A chat template bound to a family. `origin` names it in errors."""

    def __init__(
        self, family: Family, origin: str, run: Callable[[Json], str], bos: str, eos: str, *, own: bool
    ) -> None:
        self.family, self.origin = family, origin
        self._run = run
        self.own = own  # the family's, and not a third party's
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
            return cls(family, path.name, lambda variables: lazy().render(variables), family.bos, family.eos, own=True)
        program = isolation.load(Program(str(path)))
        return cls(family, str(path), partial(isolation.render, program), family.bos, family.eos, own=True)

    @classmethod
    def from_source(cls, family: Family, source: str, origin: str, bos: str = "", eos: str = "") -> Self:
        """A third party's template, rendered as transformers does. The family's tokens stand in for missing ones."""
        program = isolation.load(Program(origin, source))
        return cls(family, origin, partial(isolation.render, program), bos or family.bos, eos or family.eos, own=False)

    def render(self, request: Request) -> str:
        """The prompt for a normalised history, generation prompt included. It is bounded in time and memory."""
        # Built-in templates read `turns` alone.
        variables = template_variables(self.family, request, with_turns=self.own, with_messages=not self.built_in)
        variables |= self._tokens
        try:
            return self._run(variables)
        except (isolation.Overrun, isolation.Slow, Interrupted):
            raise
        except Exception as error:  # a template is a program, and can fail in any way
            message = f"The chat template {self.origin} cannot render this request: {cause_of(error)}"
            raise InvalidRequest(message, "messages") from error
