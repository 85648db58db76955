"""Help texts in the usual form. Typer's own show Python types, such as `<list[str]>`, and cut summaries short."""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand


class _Command(TyperCommand):
    def get_short_help_str(self, limit: int = 45) -> str:
        sentence = (self.help or "").partition(". ")[0]
        return f"{sentence.removesuffix('.')}."

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [param for param in self.params if isinstance(param, TyperArgument)]
        return ["[OPTIONS]", *(_name(each) if each.required else f"[{_name(each)}]" for each in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for param in self.get_params(ctx):
            row = param.get_help_record(ctx)
            if isinstance(param, TyperArgument):
                sections["Arguments"].append((_name(param), param.help or ""))
            elif row:
                sections["Options"].append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def use_plain_help(*groups: typer.Typer) -> None:
    for group in groups:
        group.rich_markup_mode = None
        for command in group.registered_commands:
            command.cls = _Command


def _name(argument: TyperArgument) -> str:
    return argument.metavar or str(argument.name).upper()
