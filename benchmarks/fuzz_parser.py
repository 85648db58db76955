"""Fuzzes the parser of every family with atheris. Arguments go to libFuzzer, as in `-max_total_time=600`.

An input is five bytes of settings and then a text in which each high byte stands for one of the family's markers.
"""

import json
import random
import sys
from functools import cache
from itertools import groupby

import atheris

with atheris.instrument_imports(include=["rawgate.parsing"]):
    from rawgate.core.events import Reasoning, Text
    from rawgate.core.request import Tool, ToolCall
    from rawgate.families.library import Library
    from rawgate.parsing.events import ParsedCall
    from rawgate.parsing.markup.markers import markers
    from rawgate.parsing.parser import Parser
    from rawgate.parsing.writing import write_calls, write_reasoning

FAMILIES = [family for family in Library().values() if family.call_patterns]
SCHEMA = {"properties": {"text": {"type": "string"}, "n": {"type": "integer"}, "rows": {"type": "array"}}}
TOOLS = [Tool(name, parameters=SCHEMA) for name in ("save", "wiki.get-page")]
TOOLS.append(Tool("note", parameters={"properties": {"text": {"type": "string"}}}))
CALL = ToolCall("a1B2c3D4e", "save", {"text": "x", "n": 1, "rows": [{"on": True}, 2.5, None]})
WORDS = ["save", "wiki.get-page", "text", "```", "1e999", "NaN", "\\ud83d", "\\u00", "\ud800", "é", "🌸", "\u2028"]
SLIPS = ["note", "Save", "“", "”", "<tools>", "</tools>", "</param>", "</text>", "C:\\Work\\new", "rows", "Go on. "]


@cache
def phrases(index):
    family = FAMILIES[index]
    call = write_calls(family, [CALL])
    pieces = [call[at : at + size] for size in (8, 24) for at in range(0, len(call), size)]
    halves = [part for word in ("save", "x", "1", "null") for part in call.split(word, 1)]
    free = write_calls(family, [ToolCall(CALL.id, "note", {"text": "x"})])
    foreign = [write_calls(other, [CALL]) for other in random.Random(index).sample(FAMILIES, 4)]
    own = [call, free, write_reasoning(family, "Hm."), *markers(family), *family.stop]
    return [*own, *WORDS, *SLIPS, *foreign, *halves, *pieces]


def parse(family, chunks, cut, prompt="", **options):
    parser = Parser(family, TOOLS, prompt, **options)
    events = [event for chunk in chunks for event in parser.feed(chunk)] + parser.close(cut)
    merged = []
    for kind, group in groupby(events, type):
        run = list(group)
        merged += [kind("".join(event.text for event in run))] if kind in (Text, Reasoning) else run
    return merged


def calls_in(events):
    return [(event.name, event.arguments) for event in events if isinstance(event, ParsedCall)]


def check_any_output(family, output, flags, rng):
    prompt = write_reasoning(family, "\0").partition("\0")[0] if flags & 2 else ""
    stripped = frozenset(markers(family) if flags & 12 == 12 else ())
    options = {"cut": bool(flags & 1), "prompt": prompt, "stripped": stripped, "foreign": bool(flags & 64)}
    for marker in stripped:
        output = output.replace(marker, "")
    whole = parse(family, [output], **options)
    cuts = sorted({0, *rng.choices(range(len(output) + 1), k=len(output) // rng.randint(1, 6))})
    chunks = [output[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]
    assert parse(family, chunks, **options) == whole, f"{family.name}: the chunks matter: {chunks!r} {options}"
    json.dumps(calls_in(whole), allow_nan=False, ensure_ascii=False).encode()


def check_cut(family, text, share):
    """Cutting calls that read back as they were written gives the first few of them, unchanged."""
    if "\ud800" in text:
        return
    calls = [ToolCall(CALL.id, "save", {"text": text, "n": 12}), CALL]
    output, meant = write_calls(family, calls), [(call.name, call.arguments) for call in calls]
    # A format without escapes cannot tell a value that holds its own closing tags from a call that has ended.
    if family.arguments.pair and any(marker in text for marker in markers(family)):
        return
    if calls_in(parse(family, [output], cut=False)) == meant:
        kept = output[: len(output) * share // 255]
        got = calls_in(parse(family, [kept], cut=True))
        assert got == meant[: len(got)], f"{family.name}: a cut invents a call: {kept!r}"


def check(data):
    if len(data) < 5:
        return
    index = data[0] % len(FAMILIES)
    family, known = FAMILIES[index], phrases(index)
    text = "".join(chr(byte) if byte < 128 else known[(byte - 128) % len(known)] for byte in data[5:])
    if data[1] & 48 == 48:
        check_cut(family, text, data[2])
    elif data[1] & 16:  # damage to a sound call reaches deeper than noise does
        sound = known[data[1] >> 7]
        at = len(sound) * data[2] // 255
        check_any_output(family, sound[:at] + text + sound[at + data[3] % 32 :], data[1], random.Random(data[4]))
    else:
        check_any_output(family, text, data[1], random.Random(data[4]))


if __name__ == "__main__":
    atheris.Setup([sys.argv[0], "-max_len=96", "-timeout=10", *sys.argv[1:]], check)
    atheris.Fuzz()
