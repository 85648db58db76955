"""A report for people: in the terminal, and as one HTML page that needs nothing else."""

import re
from collections.abc import Callable
from importlib.resources import files

import jinja2
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from rawgate.commands.evaluation import charts
from rawgate.commands.evaluation.intervals import NOTABLE_CHANGE, Estimate
from rawgate.commands.evaluation.report import Comparison, Failure, Flip, Outcome, Report, Scores, turns

ITEM_HEADINGS = ["Precision", "Recall", "Duplicates"]
NOT_KEPT = "That report kept no transcript of a trial that passed."
_VERDICT_STYLES = {"better": "bold green", "worse": "bold red", "undecided": "bold"}
_LONGEST_TURN = 600
_NOTE = "Ranges are 95% intervals over tasks. Tokens and seconds are for one trial, all its steps together."


def headings(report: Report) -> list[str]:
    return ["Tasks", "Success", f"pass^{report.k}", "Invalid calls", "Tokens in", "Tokens out", "Seconds"]


def cells(scores: Scores) -> list[tuple[str, str]]:
    """Each figure and its interval."""
    shares = [_figure(each, ".0%") for each in (scores.success, scores.pass_k, scores.invalid_calls)]
    tokens = [_figure(each, ".0f") for each in (scores.prompt_tokens, scores.completion_tokens)]
    return [(str(scores.tasks), ""), *shares, *tokens, _figure(scores.seconds, ".1f")]


def item_cells(scores: Scores) -> list[tuple[str, str]]:
    return [_figure(scores.precision, ".0%"), _figure(scores.recall, ".0%"), _figure(scores.duplicates, ".1f")]


def finding(comparison: Comparison) -> str:
    """What follows the verdict's one word."""
    change = comparison.difference
    lost = sum(flip.change < 0 for flip in comparison.flips)
    words = (
        f"{comparison.after} against {comparison.before}: {change.value * 100:+.0f} points of success "
        f"({(change.low or 0) * 100:+.0f} to {(change.high or 0) * 100:+.0f}) on {comparison.tasks} tasks, "
        f"of which {len(comparison.flips) - lost} rose and {lost} fell."
    )
    if comparison.unpaired:
        words += f" {comparison.unpaired} more are left out, since they were edited or only one side ran them."
    if comparison.more_tasks is None:
        return words
    if round(change.value, 6):
        return f"{words} About {comparison.more_tasks} more tasks would decide."
    notable = f"{NOTABLE_CHANGE * 100:.0f} points"
    if comparison.more_tasks:
        return f"{words} About {comparison.more_tasks} more tasks would show a change of {notable}."
    return f"{words} A change of {notable} would have shown."


def outcome_line(outcome: Outcome) -> str:
    return f"passed {outcome.passes} of {outcome.trials}" + (f": {outcome.reason}" if outcome.reason else "")


def _figure(estimate: Estimate | None, form: str) -> tuple[str, str]:
    if estimate is None:
        return "-", ""
    value = f"{estimate.value:{form}}"
    if form == ".0%" and 0 < estimate.value < 1:
        value = {"100%": ">99%", "0%": "<1%"}.get(value, value)
    return value, "" if estimate.low is None else f"{estimate.low:{form}}".rstrip("%") + f"-{estimate.high:{form}}"


def show(report: Report, console: Console) -> None:
    """A comparison shows the tasks that flipped, in place of every failure."""
    for comparison in report.comparisons:
        for flip in comparison.flips:
            _show_flip(comparison, flip, console)
    for model in () if report.comparisons else report.models:
        for failure in model.failures:
            _show_failure(report.label(model), failure, report.k, console)
    if any(model.overall.tasks for model in report.models):
        console.print(_table(report, headings(report), cells))
        if has_items(report):
            console.print()
            console.print(_table(report, ITEM_HEADINGS, item_cells))
        console.print(_NOTE, style="dim")
    for comparison in report.comparisons:
        verdict = (comparison.verdict, _VERDICT_STYLES[comparison.verdict])
        console.print(Text.assemble("\n", verdict, ": ", _printable(finding(comparison))), soft_wrap=True)


def has_items(report: Report) -> bool:
    return any(model.overall.recall for model in report.models)


def _table(report: Report, titles: list[str], cells_of: Callable[[Scores], list[tuple[str, str]]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("Model, tag", overflow="fold")
    for title in titles:
        table.add_column(title.replace(" ", "\n"), justify="right", no_wrap=True)
    for model in report.models:
        name = Text(report.label(model) + " (unfinished)" * bool(model.unfinished), "bold")
        for label, scores in [(name, model.overall), *((Text(f"  {tag}"), s) for tag, s in model.tags.items())]:
            table.add_row(label, *(Text.assemble(value, "\n", (spread, "dim")) for value, spread in cells_of(scores)))
    return table


def _show_flip(comparison: Comparison, flip: Flip, console: Console) -> None:
    title = f"{flip.task} {'rose' if flip.change > 0 else 'fell'}"
    console.print(Text(_printable(title), "bold green" if flip.change > 0 else "bold red"), soft_wrap=True)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, expand=True)
    for label in (comparison.before, comparison.after):
        table.add_column(Text(_printable(label)), ratio=1, overflow="fold")
    table.add_row(*(Text(_printable(outcome_line(outcome)), "italic") for outcome in (flip.before, flip.after)))
    table.add_row(_transcript(flip.before), _transcript(flip.after))
    console.print(table)
    console.print()


def _transcript(outcome: Outcome) -> Text:
    """From the user's last message on."""
    said = list(turns(outcome.messages))
    start = max((index for index, (who, _) in enumerate(said) if who == "user"), default=0)
    lines = [Text.assemble((f"{who} ", "dim"), _printable(text)) for who, text in said[start:]]
    return Text("\n").join(lines) if lines else Text(NOT_KEPT, "dim")


def _show_failure(model: str, failure: Failure, k: int, console: Console) -> None:
    title = f"{model} failed {failure.task} in {len(failure.trials)} of {k} trials: "
    console.print(Text.assemble((title, "bold red"), _printable(failure.reason)), soft_wrap=True)
    for who, text in turns(failure.messages):
        console.print(Text.assemble((f"  {who:>9} ", "dim"), _printable(text)), soft_wrap=True)
    console.print()


def _printable(text: str) -> str:
    """A model's output must not be able to steer the terminal."""
    if (cut := len(text) - _LONGEST_TURN) > 50:
        text = f"{text[: _LONGEST_TURN // 2]} [{cut} more characters] {text[-_LONGEST_TURN // 2 :]}"
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda control: repr(control[0])[1:-1], text)


def page(report: Report) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    groups = [("All tasks", [model.overall for model in report.models])] + [
        (tag, [model.tags.get(tag) for model in report.models])
        for tag in sorted({tag for model in report.models for tag in model.tags})
    ]
    tables = [(headings(report), cells)]
    if has_items(report):
        tables.append((ITEM_HEADINGS, item_cells))
    points = charts.points(report)
    ticks = charts.ticks(max((point.seconds for point in points), default=0))
    words = {"note": _NOTE, "not_kept": NOT_KEPT, "finding": finding, "outcome_line": outcome_line, "turns": turns}
    return template.render(report=report, groups=groups, tables=tables, points=points, ticks=ticks, **words)
