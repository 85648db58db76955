import base64
import random

import pytest

from counting.texts import PIECES, varied
from counting.vocabularies import real_sentencepiece
from rawgate.counting.estimate import estimate

RUNS = [" ", "-", "\n", "the ", "of the ", "it's ", "a", "0", "哈", "ありがとう", "\u3000 ", "━", "','", "🙂"]


def real_count(text):
    return len(real_sentencepiece()[0].encode(text))


def test_the_floor_is_below_the_real_count_and_the_guess():
    noise = base64.b64encode(random.Random(1).randbytes(3000)).decode()
    for text in [*varied(200), *(run * 2000 for run in RUNS), noise]:
        guess, floor = estimate(text)
        assert floor <= min(guess, real_count(text)), text[:40]


@pytest.mark.parametrize(("token", "tokens"), [(" " * 512, 1), ("<|start_header_id|>", 1), ("中华人民共和国", 1)])
def test_the_floor_allows_for_the_long_tokens_of_large_vocabularies(token, tokens):
    assert estimate(token * 100)[1] <= tokens * 100


@pytest.mark.parametrize("repeats", [1, 100])
def test_the_guess_is_near_the_real_count_of_mixed_text(repeats):
    text = "\n".join(PIECES) * repeats
    assert estimate(text)[0] == pytest.approx(real_count(text), rel=0.25)


def test_the_floor_shows_that_most_of_a_prose_prompt_is_gone():
    text = f"{PIECES[0]} " * 60
    assert estimate(text)[1] > real_count(text) / 5


def test_nothing_is_no_tokens_and_a_lone_surrogate_is_one():
    assert (estimate(""), estimate("\ud800")) == ((0, 0), (1, 0))
