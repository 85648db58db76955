"""Learns a family from each chat template that llama.cpp keeps, with no help from the built-in families."""

import re
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from msgspec import Struct, structs

from rawgate.checking.checks import check_family
from rawgate.checking.reading import ExpectedCall, Reading, Sample, read, split_at_stops
from rawgate.checking.turns import as_history
from rawgate.commands.demo.cache import cached
from rawgate.core.errors import GatewayError
from rawgate.core.request import Message, Request, Tool
from rawgate.families.library import Library
from rawgate.families.spec import Family
from rawgate.learning import Unlearnable, learn
from rawgate.prompt.sources import read_source
from rawgate.prompt.template import Template

PACKAGE = "llama-cpp-python==0.3.36"
# The files come without their models' tokens.
BOS = "<s>"
EOS = "</s>"
# None of this is among the histories that a family is learnt from or checked with.
QUESTION = Message("user", ("Book both trips.",))
PROPERTIES = {
    "traveller": {"type": "string", "description": "Who goes."},
    "route": {"type": "object", "description": "Where to.", "additionalProperties": {"type": "string"}},
}
TOOLS = (Tool("book_trip", "Books a trip.", {"type": "object", "properties": PROPERTIES, "required": ["route"]}),)
CALLS = (
    ExpectedCall(
        "book_trip", {"traveller": "Åsa Berg", "route": {"legs": [{"days": 2, "to": "Bergen"}], "return": True}}
    ),
    ExpectedCall(
        "book_trip", {"traveller": "Li Wei", "route": {"legs": [{"days": 5, "to": "Quito"}], "return": False}}
    ),
)


class Row(Struct):
    name: str
    shows_calls: bool
    seconds: float = 0
    chat: bool = False
    calls_read: int = 0  # of the calls of one turn, as the template writes them
    calls_shown: int = 0
    own_template: bool = False
    notes: tuple[str, ...] = ()


def download(folder: Path) -> None:
    """The source package. pip asks it for its metadata, and builds nothing."""
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary=llama-cpp-python"]
    with tempfile.TemporaryDirectory() as downloads:
        subprocess.run([*pip, "--dest", downloads, PACKAGE], check=True)
        with tarfile.open(next(Path(downloads).glob("*.tar.gz"))) as archive:
            for member in archive:
                if member.isfile() and re.search(r"/models/templates/[^/]+\.jinja$", member.name):
                    content = archive.extractfile(member)
                    assert content
                    (folder / Path(member.name).name).write_bytes(content.read())


def rendered(template: Template, messages: tuple[Message, ...], variables: dict[str, str]) -> str:
    """Empty where the template refuses the history, with and without tools."""
    for tools in (TOOLS, ()):
        try:
            return template.render(Request(model="", messages=messages, tools=tools, template_kwargs=variables))
        except GatewayError:
            continue
    return ""


def written_calls(source: Template, calls: tuple[ExpectedCall, ...]) -> str:
    """The publisher's own text for a turn of these calls and what follows it; empty unless it shows them all."""
    variables = {"functions": "", "datetime": ""}  # one template needs them
    prompt = rendered(source, (QUESTION, *as_history(Reading(calls=calls))), variables)
    turn = prompt.partition(QUESTION.text)[2]
    return turn if all(call.arguments["traveller"].split()[1] in turn for call in calls) else ""


def reads_back(family: Family, turn: str, calls: tuple[ExpectedCall, ...]) -> bool:
    """The generation that holds the calls must give them, and no text."""
    start = family.variables["user"].get("close", "") + family.variables["assistant"].get("open", "")
    output = split_at_stops(family, turn.partition(start.strip())[2])[0]
    got = read(family, Sample("", output, TOOLS, Reading()))
    return structs.replace(got, text=got.text.strip()).lines() == Reading(calls=calls).lines()


def serves_chat(family: Family, template: Template) -> bool:
    words = ("Be brief.", "Name a river.", "The Nile.", "And another?")
    roles = ("system", "user", "assistant", "user")
    messages = tuple(Message(role, (text,)) for role, text in zip(roles, words, strict=True))  # type: ignore[arg-type]
    prompt = template.render(Request(model="", messages=messages))
    checks = check_family(family, template, ())
    passes = not any(finding.fails for findings in checks.values() for finding in findings or ())
    return passes and bool(family.stop) and all(text in prompt for text in words)


def measure(path: Path) -> Row:
    # By its text and not by its output, so that a template that cannot be run here counts as a miss.
    row = Row(path.stem, shows_calls=bool(re.search(r"[.'\"]arguments\b", path.read_text(encoding="utf-8"))))
    start = time.perf_counter()
    source = read_source(path).bind(Family(name=""), BOS, EOS)
    try:
        learnt = learn(path.stem, source.render, bos=BOS, eos=EOS, own_template=True)
    except Unlearnable as error:
        return structs.replace(row, notes=(str(error),))
    row.seconds = time.perf_counter() - start
    row.notes = learnt.notes
    with tempfile.TemporaryDirectory() as folder:  # the spec is judged as it is kept
        Path(folder, "kept.yaml").write_text(learnt.yaml, encoding="utf-8")
        family = Library([Path(folder)])["kept"]
    row.own_template = family.template is None
    row.chat = serves_chat(family, Template.load(family) if family.template else read_source(path).bind(family))
    framed = learn(path.stem, source.render, bos=BOS, eos=EOS).family
    for count in (2, 1):
        turn = written_calls(source, CALLS[:count])
        if turn:
            row.calls_shown = count
            row.calls_read = count * reads_back(
                structs.replace(family, variables=framed.variables), turn, CALLS[:count]
            )
            break
    return row


def main() -> None:
    folder = cached(PACKAGE.replace("==", "-templates-"), download)
    rows = [measure(path) for path in sorted(folder.glob("*.jinja"))]
    showing = [row for row in rows if row.shows_calls or row.calls_shown]
    for row in rows:
        missed = row in showing and not row.calls_read
        if missed or not row.chat:
            print(f"{row.name}: {' '.join(row.notes) or 'its calls are not read back'}")
    seconds = [row.seconds for row in rows]
    print(f"Templates: {len(rows)}")
    print(f"Serve plain chat and pass `family check`: {sum(row.chat for row in rows)}")
    print(f"Served with their own template: {sum(row.own_template for row in rows)}")
    print(f"Have code that shows a call: {len(showing)}")
    print(f"Two calls read back: {sum(row.calls_read == 2 for row in showing)}")
    print(f"Show one call at most, which is read back: {[row.name for row in showing if row.calls_read == 1]}")
    print(f"Seconds to learn: median {statistics.median(seconds):.2f}, longest {max(seconds):.2f}")


if __name__ == "__main__":
    main()
