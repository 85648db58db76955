"""Compiles and runs Jinja. For a template that is not built in, this happens in a worker process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import jinja2
from jinja2 import meta

from rawgate.core.documents import read_text
from rawgate.core.errors import ConfigError
from rawgate.prompt.environment import folder_environment, third_party_environment


class Program(NamedTuple):
    """All that a worker needs to compile a template, so that one started later compiles the same."""

    origin: str
    source: str | None = None  # a third party's; without it, `origin` is the path of a family's template
    files: tuple[tuple[str, str], ...] = ()  # the paths and texts that a family's template was loaded from


def compile_program(program: Program) -> tuple[Program, jinja2.Template]:
    """The program comes back with the files that were read."""
    if program.source is not None:
        return program, _compile_source(program.source, program.origin)
    files = dict(program.files)

    def read(path: str) -> str:
        if path not in files:
            files[path] = read_text(Path(path))
        return files[path]

    compiled = _compile_file(folder_environment(read), program.origin)
    return program._replace(files=tuple(files.items())), compiled


def cause_of(error: Exception) -> str:
    if isinstance(error, jinja2.TemplateError | ConfigError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def _compile_source(source: str, origin: str) -> jinja2.Template:
    environment = third_party_environment()
    with _compiling(origin):
        tree = environment.parse(source)
        if list(meta.find_referenced_templates(tree)):
            raise ConfigError(
                f"{origin}: needs other templates, which only a family's template may. Name it under `template:` in "
                "a family's spec, and give the model that `family:` and no `template:`."
            )
        return environment.from_string(tree)


def _compile_file(environment: jinja2.Environment, path: str, users: tuple[str, ...] = ()) -> jinja2.Template:
    """Compiles what the file imports too, so that a fault there shows at start-up and not in a request."""
    assert environment.loader
    with _compiling(path):
        source, _, _ = environment.loader.get_source(environment, path)
        for name in filter(None, meta.find_referenced_templates(environment.parse(source))):
            needed = environment.join_path(name, path)
            if needed in users:
                raise ConfigError(f"{path}: needs `{name}`, which needs this template in turn.")
            _compile_file(environment, needed, (*users, path))
        return environment.get_template(path)


@contextmanager
def _compiling(origin: str) -> Iterator[None]:
    try:
        yield
    except jinja2.TemplateSyntaxError as error:
        raise ConfigError(f"{origin}, line {error.lineno}: not a valid Jinja template: {error.message}") from None
    except (jinja2.TemplateError, SyntaxError, RecursionError, ValueError) as error:
        raise ConfigError(f"{origin}: not a usable template: {error}.") from None
