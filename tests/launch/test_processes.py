import fcntl
import os
import pty
import signal
import termios
import time

import psutil
import pytest

pytestmark = pytest.mark.full


def running(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def test_the_agent_has_the_screen_to_itself_and_its_status_is_passed_on(launcher):
    done = launcher.run("claude", "--", "ask", "fail")
    assert done.returncode == 7
    assert '"answer": "Done."' in done.stdout
    assert done.stderr.splitlines()[0] == "Claude Code on coder:latest, with a window of 65,536 tokens."
    assert len(done.stderr.splitlines()) == 2
    assert launcher.files() == []


@pytest.mark.parametrize(
    ("number", "manner", "status"),
    [
        (signal.SIGTERM, "work", 143),
        (signal.SIGHUP, "work", 143),
        (signal.SIGINT, "work", 130),
        (signal.SIGKILL, "deaf", -9),
    ],
)
def test_a_signal_leaves_no_process_and_no_file(launcher, number, manner, status):
    child = launcher.start("claude", "--", "work", manner)
    child.stdout.readline()
    family = psutil.Process(child.pid).children(recursive=True)
    assert len(family) == 4  # the reaper, the gateway, the agent and its command
    child.send_signal(number)
    assert child.wait(30) == status
    deadline = time.monotonic() + 30
    while number == signal.SIGKILL and running(family) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert running(family) == []
    assert launcher.files() == []


def test_ctrl_c_reaches_the_agent_once_and_spares_the_gateway(launcher):
    keyboard, terminal = pty.openpty()
    child = launcher.start("claude", "--", "chat", stdin=terminal, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY))
    child.stdout.readline()
    os.write(keyboard, b"\x03")
    assert child.stdout.readline() == "Done. once\n"
    assert child.wait(30) == 0
    os.close(keyboard)
    os.close(terminal)


def test_the_modules_of_the_project_are_not_imported(launcher):
    for name in ("yaml", "psutil", "rawgate"):
        (launcher.folder / f"project/{name}.py").write_text("raise SystemExit(9)")
    assert launcher.seen("claude", "--", "ask")["answer"] == "Done."
