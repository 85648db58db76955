import json
from contextlib import ExitStack

import pytest
from typer.testing import CliRunner

from rawgate.cli import app
from support.backend import listening


@pytest.fixture
def run():
    """Runs the command. An endpoint among the arguments is started, and stands for its URL."""
    with ExitStack() as stack:

        def run(*arguments, env=None):
            words = [a if isinstance(a, str) else a.url or stack.enter_context(listening(a)).url for a in arguments]
            model = [] if "--model" in words else ["--model", "m"]
            return CliRunner().invoke(app, ["doctor", *words, *model], env=env, catch_exceptions=False)

        yield run


@pytest.fixture
def examine(run):
    """The exit status, and the checks of the last layer."""

    def examine(*arguments):
        done = run(*arguments, "--json")
        return done.exit_code, json.loads(done.stdout)["layers"][-1]["checks"]

    return examine
