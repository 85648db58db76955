import random

from rawgate.core.request import Message
from rawgate.guards import results

FRESH = [
    '"request_id": "a{0}b{0}c"',
    "took {0}.5 s",
    "2027-01-31T09:{0}:00",
    "pid {0}{0}",
    'id: "x{0}"',
    "at 0xabcd{0}",
]
PLAIN = ["the test passed", "Error: not found", "3 items", "x" * 90, "\n"]


def result(text):
    return Message("tool", (text,))


def test_the_quick_look_never_changes_the_verdict():
    draw = random.Random(1)
    verdicts = []
    for _ in range(600):
        parts = draw.choices(FRESH + PLAIN * draw.choice([1, 9]), k=draw.choice([3, 30]))
        changed = list(parts)
        if draw.random() < 0.3:
            changed[draw.randrange(len(parts))] = "something new"
        one, other = (" ".join(part.format(draw.choice([10, 59])) for part in each) for each in (parts, changed))
        verdicts.append(results.say_the_same(result(one), result(other)))
        assert verdicts[-1] == (results.gist(one) == results.gist(other)), (one, other)
    assert 100 < sum(verdicts) < 500


def test_long_results_are_masked_once_and_only_if_they_may_be_the_same(monkeypatch):
    masked = []
    gist = results.gist
    monkeypatch.setattr(results, "gist", lambda text: masked.append(text) or gist(text))
    log = "A line of the log.\n" * 500
    assert not results.say_the_same(result(f"{log}3 failed{log}"), result(f"{log}2 failed{log}"))
    assert not results.say_the_same(result(f"{log}3 failed"), result(f"{log}2 failed"))
    assert masked == []
    for _ in range(3):
        assert results.say_the_same(result(f"took 1.5 s. {log}"), result(f"took 2.5 s. {log}"))
    assert len(masked) == 2
