"""`rawgate family new`, `check` and `list`."""

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rawgate.cli.options import DEFAULT_FOLDER, ConfigFile, Dirs, find_family, load_settings, open_library
from rawgate.core.errors import ConfigError

if TYPE_CHECKING:
    from rawgate.checking.findings import Finding
    from rawgate.families.library import Library

family = typer.Typer(no_args_is_help=True, help="Write, check and list model families.")


@family.command()
def new(
    name: Annotated[str, typer.Argument(help="The new family's name.")],
    extends: Annotated[str | None, typer.Option(metavar="FAMILY", help="The family to start from.")] = None,
    dirs: Dirs = None,
    config: ConfigFile = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="SOURCE", help="Learn it from a template, model folder, GGUF or served model."),
    ] = None,
    backend: Annotated[str | None, typer.Option(metavar="URL", help="The model server, for a served model.")] = None,
) -> None:
    """Write a spec, a template and cases that work as they are. With several folders, into the last."""
    from rawgate.commands.authoring import scaffold
    from rawgate.commands.authoring.sources import learn_from
    from rawgate.families.library import Library

    if source is not None and (extends or not source):
        raise ConfigError("--from needs a path or a model's name, and does not go with --extends.")
    settings = load_settings(config, dirs, backend)
    folders = [Path(folder) for folder in settings.family_dirs] or [DEFAULT_FOLDER]
    library = Library([folder for folder in folders if folder.is_dir()])
    parent = find_family(library, extends) if extends else None
    scaffold.check_name(name, folders[-1], library, parent)
    if source:
        learnt, own_jinja = learn_from(source, settings)
        files = scaffold.learnt_files(name, learnt, own_jinja)
        notes = learnt.notes
    else:
        files = scaffold.starting_files(name, folders[-1], parent)
        notes = ()
    for path in scaffold.write_files(name, folders[-1], files):
        typer.echo(f"Wrote {path}")
    for note in notes:
        typer.echo(f"Note: {note}")
    options = [word for folder in folders for word in ("--dir", str(folder))] if dirs or config else []
    typer.echo(f"Next: {shlex.join(['rawgate', 'family', 'check', name, *options])}")


@family.command()
def check(
    name: Annotated[str | None, typer.Argument(help="The family to check.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Check every family.")] = False,
    template: Annotated[Path | None, typer.Option(metavar="PATH", help="A model's own template to check with.")] = None,
    dirs: Dirs = None,
    config: ConfigFile = None,
) -> None:
    """Check that a family reads its model's output and that its template loses nothing. Exits 1 on a failure."""
    if bool(name) == every or (every and template):
        raise ConfigError("Name one family, or give --all. --template goes with one family.")
    library = open_library(load_settings(config, dirs))
    names = [find_family(library, name).name] if name else list(library)
    failed = [each for each in names if not _report(each, _check(library, each, template), briefly=every)]
    typer.echo(f"Failed: {', '.join(failed)}" if failed else f"Passed: {name or f'all {len(names)} families'}")
    raise typer.Exit(1 if failed else 0)


@family.command("list")
def list_families(dirs: Dirs = None, config: ConfigFile = None) -> None:
    """List the built-in families and your own."""
    from rawgate.families.library import data_folder

    library = open_library(load_settings(config, dirs))
    rows = [("FAMILY", "ARGUMENTS", "THINKS", "TEMPLATE", "SPEC")]
    for name, spec in library.items():
        origin = "built in" if library.path(name).parent == data_folder("parsers") else str(library.path(name))
        template = Path(spec.template).name if spec.template else "the model's own"
        rows.append((name, spec.arguments.codec, spec.thinks, template, origin))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def _check(library: "Library", name: str, source: Path | None) -> "dict[str, list[Finding] | None]":
    from rawgate.checking.cases import load_cases
    from rawgate.checking.checks import check_family
    from rawgate.checking.findings import Finding
    from rawgate.prompt.sources import read_source
    from rawgate.prompt.template import Template

    spec = library[name]
    try:
        template = read_source(source).bind(spec) if source else Template.load(spec) if spec.template else None
        return check_family(spec, template, load_cases(spec, library.path(name)))
    except ConfigError as error:
        return {"files": [Finding(str(error))]}


def _report(name: str, results: "dict[str, list[Finding] | None]", briefly: bool) -> bool:
    """Prints the results, and says whether the family passed."""
    typer.secho(name, bold=True)
    for title, findings in results.items():
        if findings is None:
            lacks = f"no {name}.cases.yaml" if title == "cases" else "no template; name the model's with --template"
            typer.echo(f"  skip  {title}: {lacks}")
        elif not briefly and not any(finding.fails for finding in findings):
            typer.echo(f"  {typer.style('ok', 'green')}    {title}")
        for finding in findings or ():
            label = typer.style("FAIL", "red") if finding.fails else typer.style("note", "yellow")
            typer.echo(f"  {label}  {title}: {finding.summary}")
            if finding.detail:
                typer.echo(textwrap.indent(finding.detail, " " * 8))
    return not any(finding.fails for findings in results.values() for finding in findings or ())
