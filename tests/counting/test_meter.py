import asyncio

import pytest
from msgspec import structs

from counting.vocabularies import made_up
from rawgate.backends.base import End, Engine
from rawgate.counting import ways
from rawgate.counting.tokenizer import CALIBRATION, Tokenizer
from rawgate.models.meter import Meter

# Only the rules that take digits in threes can make the token `123`.
MERGES = ["1 2", "12 3", "3 1", "Ġ 1"]
PROMPT = "Parcel 123 123 is late. " * 40


class Counter(Engine):
    """Counts as the rule `pre` does, but for the calibration text, on which it is off by `oddity`."""

    window = 8192

    def __init__(self, pre, oddity=0):
        self.count = Tokenizer.rebuild(made_up(MERGES, pre=pre)).count
        self.oddity = oddity

    async def generate(self, completion):
        yield End(prompt_tokens=self.count(completion.prompt) + self.oddity * (completion.prompt == CALIBRATION))


def uncalibrated(pre):
    engine = Counter(pre, oddity=20)
    return engine, asyncio.run(Meter.open(engine, Tokenizer.rebuild(made_up(MERGES))))


def count(meter, prompt=PROMPT):
    return asyncio.run(meter.count(prompt))


@pytest.mark.parametrize(
    ("architecture", "stored", "special", "used"),
    [
        ("gptoss", "default", "<|end|>", "gpt-4o"),
        ("mistral3", "default", "</s>", "tekken"),
        ("mistral3", "qwen2", "</s>", "qwen2"),
        ("llama", "", "<|eot_id|>", "llama-bpe"),
        ("llama", "", "</s>", ""),
        ("glm4moelite", "default", "<|user|>", "glm4"),
        ("lfm2", "default", "<|im_end|>", "lfm2"),
    ],
)
def test_the_rule_that_ollama_substitutes_comes_first_and_the_stored_one_stays(architecture, stored, special, used):
    plain = made_up(MERGES, pre=stored, special=[special])
    tried = ways.for_bytes(structs.replace(plain, architecture=architecture))
    assert tried[0] == ways.for_bytes(made_up(MERGES, pre=used))[0]
    assert set(ways.for_bytes(plain)) <= set(tried)


def test_a_refit_on_a_prompt_makes_counting_exact_so_that_a_small_cut_shows():
    engine, meter = uncalibrated("llama-bpe")
    before = count(meter)
    assert before.counting == "approximate"
    assert asyncio.run(meter.recalibrate(PROMPT, before, engine.count(PROMPT)))
    after = count(meter)
    assert (after.counting, after.tokens) == ("exact", engine.count(PROMPT))
    assert after.floor > 0.95 * after.tokens


def test_only_a_prompt_of_some_length_confirms():
    _, meter = uncalibrated("gpt-2")
    meter.confirm(count(meter, "Hi"))
    assert count(meter).counting == "approximate"
    meter.confirm(count(meter))
    assert count(meter).counting == "exact"


def test_a_confirmed_tokenizer_stays_tolerant_of_other_scripts():
    _, meter = uncalibrated("gpt-2")
    meter.confirm(count(meter))
    counted = count(meter, "हिन्दी में " * 100)
    assert counted.floor < 0.75 * counted.tokens


def test_a_tokenizer_that_was_shown_wrong_is_not_confirmed_again():
    _, meter = uncalibrated("gpt-2")
    meter.confirm(count(meter))
    assert not asyncio.run(meter.recalibrate(PROMPT, count(meter), 5000))
    meter.confirm(count(meter))
    assert count(meter).counting == "approximate"


class Merger(Counter):
    """Has a token for `piece`, which our tokenizer lacks."""

    def __init__(self, piece):
        super().__init__("gpt-2")
        ours = self.count
        self.count = lambda text: ours(text) - text.count(piece)


def doubted(piece, prompt, lost=0):
    """Whether the backend's count is a loss once the meter has had its doubts, and the meter."""
    engine = Merger(piece)
    meter = asyncio.run(Meter.open(engine, Tokenizer.rebuild(made_up(MERGES, pre="gpt-2"))))
    reported = engine.count(prompt) - lost
    assert reported < count(meter, prompt).floor
    asyncio.run(meter.doubt(prompt, count(meter, prompt), reported))
    return reported < count(meter, prompt).floor, meter


@pytest.mark.parametrize("piece", ["ฟ้า", "=======", "\t\t\t\t", "Parcel"])
def test_a_shortfall_that_the_backend_shows_on_a_sample_is_no_loss(piece):
    is_loss, _ = doubted(piece, f"a {piece} b " * 40 + PROMPT * 3)
    assert not is_loss


def test_a_tokenizer_that_is_off_on_odd_text_stays_strict_on_the_rest():
    is_loss, meter = doubted("ฟ้า", "ฟ้า " * 40 + PROMPT * 3, lost=200)
    assert is_loss
    assert count(meter).floor == count(meter).tokens - 16


def taught(*ratios):
    """A meter with no tokenizer, after prompts that the backend counted as these multiples of the first guess."""
    meter = Meter(Counter("gpt-2"), None)
    guess = count(meter).tokens
    for ratio in ratios:
        meter.learn(count(meter), round(guess * ratio))
    return meter


@pytest.mark.parametrize("ratio", [0.6, 1.5])
def test_reported_counts_correct_the_guess_and_never_the_floor(ratio):
    before, after = count(taught()), count(taught(ratio))
    assert (after.tokens, after.floor) == (round(before.tokens * ratio), before.floor)


def test_one_odd_count_does_not_move_the_guess():
    assert count(taught(1.2, 1.2, 0.5)).tokens == count(taught(1.2)).tokens


def test_near_the_window_a_guess_is_raised_but_not_lowered():
    long = PROMPT * (Counter.window // count(taught()).tokens)
    assert count(taught(0.6), long).tokens == count(taught(), long).tokens < count(taught(1.5), long).tokens


@pytest.mark.parametrize(
    ("prompt", "images"), [("Hi", 0), (PROMPT, 1), (PROMPT * 20, 0)], ids=["short", "image", "long"]
)
def test_a_prompt_that_is_short_has_images_or_may_be_cut_teaches_nothing(prompt, images):
    meter = taught()
    counted = asyncio.run(meter.count(prompt, images))
    meter.learn(counted, counted.tokens // 2)
    assert count(meter) == count(taught())
