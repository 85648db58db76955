"""Shows the layers side by side, and then what to do."""

import msgspec
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rawgate.commands.doctor.blame import first_faulty, reaching
from rawgate.commands.doctor.examine import CHECKS
from rawgate.commands.doctor.results import Layer, Result, Verdict, exit_status

_TITLES = {name: check.title for name, check in CHECKS.items()}
_TITLES["control_tokens"] = "Control tokens"
_TITLES |= {"template": "Ollama: template", "markers": "Ollama: markers", "memory": "Ollama: memory"}
_LABELS: dict[Verdict, tuple[str, str]] = {
    "ok": ("ok", "green"),
    "fault": ("FAULT", "bold red"),
    "refused": ("loud", "yellow"),
    "model": ("model", "cyan"),
    "unknown": ("?", "yellow"),
    "skipped": ("-", "dim"),
    "fact": ("", ""),
}


def as_json(layers: list[Layer]) -> str:
    described = [{"state": layer.state} | msgspec.to_builtins(layer) for layer in layers]
    report = {"exit_status": exit_status(layers), "first_faulty_layer": first_faulty(layers), "layers": described}
    return msgspec.json.format(msgspec.json.encode(report)).decode()


def show(layers: list[Layer], console: Console) -> None:
    if any(layer.checks for layer in layers):
        console.print(_table(layers))
    for number, layer in enumerate(layers, 1):
        console.print()
        console.print(Text(_headline(layers, number), "bold"))
        if lines := _explanation(layer, reaching(layers, number)):
            grid = Table.grid(padding=(0, 2))
            grid.add_column(no_wrap=True)
            grid.add_column(overflow="fold")
            for label, text in lines:
                grid.add_row(label, Text(text))
            console.print(Padding(grid, (0, 0, 0, 2), expand=False))


def _table(layers: list[Layer]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(no_wrap=True)
    for number, layer in enumerate(layers, 1):
        heading = f"{number}. {layer.kind}\n{layer.url.removeprefix('http://')}\n{layer.model}"
        table.add_column(Text(heading), overflow="fold")
    windows = ("" if layer.error else f"{layer.window:,} tokens" if layer.window else "not shown" for layer in layers)
    table.add_row("Window", *(_cell(Result("fact", window)) for window in windows))
    for name, title in _TITLES.items():
        if any(name in layer.checks for layer in layers):
            table.add_row(title, *(_cell(layer.checks.get(name, Result("fact", ""))) for layer in layers))
    return table


def _cell(result: Result) -> Table:
    cell = Table.grid(padding=(0, 1))
    cell.add_column(no_wrap=True)
    cell.add_column(overflow="fold")
    label, style = _LABELS[result.verdict]
    cell.add_row(Text(label.ljust(5), style), Text(result.summary))
    return cell


def _headline(layers: list[Layer], number: int) -> str:
    layer = layers[number - 1]
    if number == first_faulty(layers):
        faulty = "is the first that loses something."
    elif reaching(layers, number):
        faulty = "has faults too."
    else:
        faulty = "has faults, but a later layer makes up for them."
    endings = {
        "sound": "is sound.",
        "faulty": faulty,
        "inconclusive": "showed no fault, but some checks could not tell.",
        "unreachable": "could not be probed.",
    }
    kind = "" if layer.kind == "endpoint" else f"{layer.kind} at "
    return f"Layer {number} ({kind}{layer.url}) {endings[layer.state]}"


def _explanation(layer: Layer, unrepaired: list[str]) -> list[tuple[str, str]]:
    lines = [("Error", layer.error)] if layer.error else []
    faults = [layer.checks[name] for name in unrepaired]
    for remedy in dict.fromkeys(fault.remedy for fault in faults):
        lines += [("Fault", fault.detail) for fault in faults if fault.remedy == remedy]
        lines.append(("Remedy", remedy))
    lines += [("Made up for", fault.detail) for name, fault in layer.having("fault").items() if name not in unrepaired]
    lines += [("Could not tell", text) for text in _by_detail(layer.having("unknown"))]
    lines += [("Refused", text) for text in _by_detail(layer.having("refused"))]
    if untested := [_TITLES[name] for name in layer.having("model")]:
        lines.append(("Model", f"The model, not the layer, left these unproven: {'; '.join(untested)}."))
    return lines + [("Fact", fact.detail) for fact in layer.having("fact").values() if fact.detail]


def _by_detail(results: dict[str, Result]) -> list[str]:
    titles: dict[str, list[str]] = {}
    for name, result in results.items():
        titles.setdefault(result.detail, []).append(_TITLES[name])
    return [f"{'; '.join(names)}. {detail}" for detail, names in titles.items()]
