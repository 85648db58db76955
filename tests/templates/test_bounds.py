import asyncio
import os
import select
import signal
import subprocess
import sys

import pytest

from rawgate.core.errors import ConfigError, Interrupted
from rawgate.core.request import Message, Request
from rawgate.families.spec import Family
from rawgate.prompt import isolation
from rawgate.prompt.environment import BUILT_IN
from rawgate.prompt.template import Template
from support.backend import Backend, FakeModel

SPIN = "{% for i in range(100000) %}{% for j in range(100000) %}{% endfor %}{% endfor %}"
BRANCH = "{% macro f(n) %}{% if n %}{% set a = f(n - 1) ~ f(n - 1) %}{% endif %}{% endmacro %}{{ f(60) }}"
DOUBLE = "{% set n = namespace(s='x') %}{% for i in range(60) %}{% set n.s = n.s ~ n.s %}{% endfor %}"


def on_request(body):
    return "{% for m in messages %}{{ m.content }}{% if 'spin' in m.content %}" + body + "{% endif %}{% endfor %}"


def saying(text):
    return Request(model="m", messages=(Message("user", (text,)),))


def third_party(source):
    return Template.from_source(Family(name="x"), source, "theirs.jinja")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(isolation, "_SECONDS", 0.2)


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(isolation, "_SECONDS", 600)
    monkeypatch.setattr(isolation, "_FIRST_SHARE", 0.0001)


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "t.jinja").write_text(text)
        return str(tmp_path / "t.jinja")

    return write


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (SPIN, "CPU"),
        (BRANCH, "CPU"),
        ("{{ 9 ** (9**9) }}", "CPU"),
        ("{{ ([[0] * 100000] * 100000) == ([[0] * 100000] * 100000) }}", "CPU"),
        (DOUBLE, "memory"),
        ("{{ 'x' * 10**9 }}", "memory"),
        ("{{ 'x' | center(1000000000) }}", "memory"),
        ("{{ '%1000000000s' % 'x' }}", "memory"),
        ("{% for i in range(100000) %}{{ 'x'.ljust(10000) }}{% endfor %}", "memory"),
        ("{{ 'x' * 10**7 }}", "characters"),
    ],
)
def test_a_template_that_passes_a_limit_fails_only_that_request(monkeypatch, body, cause):
    # On a busy machine a short time would run out before the memory does.
    monkeypatch.setattr(isolation, "_SECONDS", 0.2 if cause == "CPU" else 60)
    template = third_party(on_request(body))
    with pytest.raises(isolation.Overrun, match=f"theirs.jinja was stopped: .*{cause}"):
        template.render(saying("spin"))
    assert template.render(saying("Hi")) == "Hi"


def test_a_rendering_that_ran_out_of_time_is_not_run_again(impatient):
    template = third_party(SPIN + "again")
    for _ in range(2):
        isolation._end_idle()
        with pytest.raises(isolation.Overrun):
            template.render(saying("Hi"))
    assert not isolation._idle


def test_the_limits_grow_with_the_request():
    text = "é😀" * 4_000_000
    assert third_party("{{ messages[0].content | trim + '!' }}").render(saying(text)) == text + "!"


def test_a_new_worker_renders_a_familys_template_as_it_was_loaded(file):
    template = Template.load(Family(name="x", template=file("{{ 'old' }}")))
    file("{{ 'new' }}")
    isolation._end_idle()
    assert template.render(saying("Hi")) == "old"
    assert Template.load(template.family).render(saying("Hi")) == "new"


async def test_sound_requests_pass_those_that_spin_and_cancelling_frees_their_workers(patient):
    template = third_party(on_request(SPIN))
    spinning = [asyncio.create_task(isolation.waiting(lambda: template.render(saying("spin")))) for _ in range(8)]
    await asyncio.sleep(0)
    try:
        assert await isolation.waiting(lambda: template.render(saying("Hi"))) == "Hi"
        assert not any(task.done() for task in spinning)
    finally:
        for task in spinning:
            task.cancel()
    slow = third_party(SPIN.replace("100000", "3000") + "done")
    assert await asyncio.wait_for(isolation.waiting(lambda: slow.render(saying("Hi"))), 60) == "done"


def test_the_deadline_names_the_template(start, file, patient):
    path = file(on_request(SPIN))
    client = start(template=path, family="qwen3", timeout_seconds=2)
    answer = client.chat([{"role": "user", "content": "spin"}])
    assert (answer.status, answer.code) == (422, "deadline_exceeded")
    assert path in answer.error["message"]


def test_a_template_that_always_spins_stops_the_start(start, file, impatient):
    with pytest.raises(ConfigError, match=r"t\.jinja was stopped"):
        start(template=file(SPIN), family="qwen3")


def test_a_backends_template_that_always_spins_is_a_400(start, impatient):
    backend = Backend("llama-server", models={"m": FakeModel(shown={"chat_template": SPIN})})
    answer = start(backend, template="backend").chat()
    assert answer.status == 400
    assert "from the backend was stopped" in answer.error["message"]


def test_a_familys_template_given_as_a_models_is_refused_with_the_remedy(start):
    with pytest.raises(ConfigError, match=r"needs other templates.*family's spec"):
        start(template=str(BUILT_IN / "qwen3.jinja"))


def test_a_worker_that_spins_ends_with_its_parent():
    # The worker inherits the pipe, which so stays open for as long as it lives.
    script = f"""
import os, signal, subprocess, sys
from rawgate.prompt import isolation, programs
popen = subprocess.Popen
subprocess.Popen = lambda *args, **options: popen(*args, **options | {{"stdout": None}})
isolation._SECONDS = 60
program = isolation.load(programs.Program("t", {SPIN!r}))
signal.alarm(1)
isolation.render(program, {{}})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.wait() == -signal.SIGALRM
        assert select.select([parent.stdout], [], [], 20)[0]
        assert os.read(parent.stdout.fileno(), 1) == b""


def test_a_worker_that_is_killed_is_replaced_and_the_template_is_not_blamed(monkeypatch):
    template = third_party(on_request(""))
    take = isolation._take
    kills = [1]

    def doomed():
        process = take()
        if kills[0]:
            kills[0] -= 1
            process._child.kill()
        return process

    monkeypatch.setattr(isolation, "_take", doomed)
    assert template.render(saying("Hi")) == "Hi"
    kills[0] = 2
    with pytest.raises(Interrupted, match="killed twice, by SIGKILL"):
        template.render(saying("Hi"))
