"""Measures, per codec, the CPU time of a 1 MB argument against that of 100 KB, both in 4-character chunks."""

import sys
import time

from rawgate.core.request import Tool, ToolCall
from rawgate.families.library import Library
from rawgate.families.spec import Family
from rawgate.parsing.events import ParsedCall
from rawgate.parsing.parser import Parser
from rawgate.parsing.writing import write_calls

CODECS = {"JSON": "qwen2.5", "tagged pairs": "qwen3-coder", "string token": "gemma4", "Python": "llama4"}
LINE = 'if (a < b && rows["k"]) { print("<p>\\n", x) }  // é\n'
TOOLS = [Tool("save", parameters={"properties": {"text": {"type": "string"}}})]
SMALL, LARGE, ROUNDS, TARGET = 100_000, 1_000_000, 3, 12


def seconds(family: Family, size: int) -> float:
    arguments = {"text": (LINE * (size // len(LINE) + 1))[:size]}
    output = write_calls(family, [ToolCall("a1B2c3D4e", "save", arguments)])
    parser, events, start = Parser(family, TOOLS, ""), [], time.process_time()
    for at in range(0, len(output), 4):
        events += parser.feed(output[at : at + 4])
    events += parser.close(cut=False)
    spent = time.process_time() - start
    if [event.arguments for event in events if isinstance(event, ParsedCall)] != [arguments]:
        sys.exit(f"{family.name}: the argument did not come back as it was written.")
    return spent


def main() -> int:
    library, missed = Library(), False
    print(f"{'codec':14}{'100 KB':>10}{'1 MB':>10}{'ratio':>8}")
    for codec, name in CODECS.items():
        # Both sizes get the same total work in alternation, so that a busy machine slows them alike.
        small = large = 0.0
        for _ in range(ROUNDS):
            small += sum(seconds(library[name], SMALL) for _ in range(LARGE // SMALL)) / (LARGE // SMALL) / ROUNDS
            large += seconds(library[name], LARGE) / ROUNDS
        miss = large > TARGET * small
        missed |= miss
        print(f"{codec:14}{small:9.3f}s{large:9.3f}s{large / small:8.1f}{f'  above {TARGET}' if miss else ''}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
