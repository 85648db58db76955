import io
import sys
from dataclasses import dataclass

import pytest

from rawgate.cli import main


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def rawgate(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RAWGATE_CONFIG", raising=False)

    def run(*words, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["rawgate", *words])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code, *capsys.readouterr())

    return run
