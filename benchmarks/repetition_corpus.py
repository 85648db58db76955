"""Streams real files from this Python installation through the repetition guard. Any trip is a false one."""

import random
import sys
import sysconfig
from collections import Counter
from pathlib import Path

from rawgate.guards.repetition import Repetition

KINDS = (".csv", ".md", ".json", ".py")
LONGEST = 100_000  # characters; more than any output limit allows


def corpus(size: int) -> list[Path]:
    """Equal shares of each kind, as far as there are enough."""
    roots = {sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")}
    files = sorted(
        {path for root in roots for path in Path(root).rglob("*") if path.suffix in KINDS and path.is_file()}
    )
    random.Random(0).shuffle(files)
    chosen: list[Path] = []
    for left, kind in zip(range(len(KINDS), 0, -1), KINDS, strict=True):
        chosen += [path for path in files if path.suffix == kind][: (size - len(chosen)) // left]
    return chosen


def main(size: int = 1000) -> int:
    files, trips = corpus(size), 0
    for path in files:
        text, guard = path.read_text(errors="replace")[:LONGEST], Repetition()
        for at in range(0, len(text), 4):
            if period := guard.feed(text[at : at + 4]):
                trips += 1
                print(f"{path} at {at}: {text[at - period : at][:80]!r}")
                break
    print(f"{trips} trips in {len(files)} files: {dict(Counter(path.suffix for path in files))}")
    return bool(trips)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
