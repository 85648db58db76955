"""A family's cases file: outputs of the model, each with what it should be read as."""

from pathlib import Path

from msgspec import Struct

from rawgate.checking.reading import ExpectedCall, Reading, Sample, split_at_stops
from rawgate.core.documents import convert, read_yaml
from rawgate.core.errors import ConfigError
from rawgate.core.request import Json, Tool
from rawgate.families.library import yaml_files
from rawgate.families.spec import Family


class CaseTool(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    description: str = ""
    parameters: Json = {}


class Case(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    output: str
    prompt: str = ""  # its end says whether the output begins inside reasoning
    cut: bool = False
    reasoning: str = ""
    text: str = ""
    calls: tuple[ExpectedCall, ...] = ()
    broken: int = 0


class Cases(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    tools: tuple[CaseTool, ...] = ()
    cases: tuple[Case, ...]


def load_cases(family: Family, spec: Path) -> list[Sample]:
    """From NAME.cases.yaml beside the spec, if there is one."""
    paths = [path for path in yaml_files(spec.parent) if path.stem.lower() == f"{spec.stem}.cases".lower()]
    return [sample for path in paths for sample in _load(family, path)]


def _load(family: Family, path: Path) -> list[Sample]:
    document = read_yaml(path, Cases)
    if not isinstance(document.value, dict) or not document.value.get("cases"):
        raise ConfigError(f"{path}: a cases file is a mapping with `tools` and at least one entry under `cases`.")
    with document.naming_lines():
        file = convert(document.value, Cases, path)
    tools = [Tool(tool.name, tool.description, tool.parameters) for tool in file.tools]
    return [
        Sample(
            case.name,
            split_at_stops(family, case.output)[0],  # a stop word ends a served generation too
            tools,
            Reading(reasoning=case.reasoning, text=case.text, calls=case.calls, broken=case.broken),
            case.prompt,
            case.cut,
        )
        for case in file.cases
    ]
