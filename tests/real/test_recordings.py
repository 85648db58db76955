"""What real models wrote gives the replies that it gave then. `make record` writes the files."""

import json
from pathlib import Path

import pytest

from real.scenarios import MARKUP
from support.backend import Backend, Output

FOLDERS = sorted((Path(__file__).parent.parent / "data" / "recorded").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_recorded_outputs_give_their_replies(start, stream, folder):
    cases = [json.loads(line) for path in sorted(folder.iterdir()) for line in path.read_bytes().splitlines()]
    family = cases[0]["family"]
    # A learnt family is taught ChatML's call format, and its template is not ours to keep.
    gateway = start(Backend(folder.suffix[1:], window=65_536), family="chatml" if family == "learnt" else family)
    for case in cases:
        *earlier, last = case["outputs"]
        gateway.backend.play(*earlier, Output(last, end="length" if case["reply"]["finish"] == "length" else "stop"))
        answer = gateway.chat(stream=stream, **case["request"] | {"max_tokens": None})
        reply = {"text": answer.text, "calls": [list(call) for call in answer.calls], "finish": answer.finish}
        assert reply == case["reply"], case["outputs"]
        assert not MARKUP.search(answer.text)
