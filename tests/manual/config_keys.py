"""Writes the tables of docs/configuration.md from the config's keys."""

import json
import re
from pathlib import Path

from msgspec import structs

from rawgate.config import keys
from rawgate.config.schema import json_schema

PAGE = Path(__file__).parents[2] / "docs/configuration.md"
# A table follows a comment that names a class, and may name the first and the last of its keys.
TABLE = re.compile(r"(<!-- make reference: (\w+)(?: from (\w+) to (\w+))? -->\n)(?:\|.*\n)*")
POINTER = re.compile(r"docs/(([\w-]+)\.md(?:#([\w-]+))?)")


def sections():
    """The schema of each class of keys."""
    schema = json_schema()
    described = {name: section for name, section in schema["definitions"].items() if name in vars(keys)}
    del described["Sampling"]  # its keys are the request's own
    del described["CallRule"]  # docs/rules.md explains it
    return {"Config": schema, **described}


def rewritten(page):
    return TABLE.sub(_table, page)


def _table(found):
    comment, name, first, last = found.groups()
    properties = sections()[name]["properties"]
    fields = structs.fields(getattr(keys, name))
    if first:
        order = [field.name for field in fields]
        fields = fields[order.index(first) : order.index(last) + 1]
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    for field in fields:
        meaning = POINTER.sub(_link, properties[field.name]["description"])
        lines.append(f"| `{field.name}` | {_default(field)} | {meaning} |")
    return comment + "\n".join(lines) + "\n"


def _default(field):
    if field.required:
        return "required"
    if isinstance(field.default, str):
        return f"`{field.default}`"
    if isinstance(field.default, int | float):
        return f"`{json.dumps(field.default)}`"
    if isinstance(field.default, tuple):
        return ", ".join(f"`{item}`" for item in field.default)
    return ""


def _link(found):
    target, page, anchor = found.groups()
    title = (anchor or page).replace("-", " ").capitalize()
    return f"[{title}]({target})"


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
