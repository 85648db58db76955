import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers
from msgspec.structs import replace

from counting.texts import varied
from counting.vocabularies import BYTE_TOKENS, made_up, real_sentencepiece
from rawgate.core.errors import ConfigError
from rawgate.core.vocabulary import Vocabulary
from rawgate.counting import tally, ways
from rawgate.counting.building import Blueprint
from rawgate.counting.tokenizer import CALIBRATION, Tokenizer

DIGITS = ["1 1", "11 11", "11 1"]


@pytest.fixture(scope="module")
def sentencepiece():
    model, vocabulary = real_sentencepiece()
    return model, Tokenizer.rebuild(vocabulary)


def test_sentencepiece_counts_equal_the_makers_own(sentencepiece):
    model, ours = sentencepiece
    texts = [CALIBRATION, *varied(500, markers=()), *(f"a{run * size}b" for run in " -\n" for size in range(80))]
    texts = [text.replace("</s>", "") for text in texts]  # the library reads no special tokens
    assert [ours.count(text) for text in texts] == [len(model.encode(text)) for text in texts]


def test_sentencepiece_puts_a_space_after_each_special_token(sentencepiece):
    model, ours = sentencepiece
    assert ours.count("<s>[INST]12[/INST]34") == 3 + len(model.encode("12")) + len(model.encode("34")) == 9


@pytest.mark.parametrize(("reported", "later"), [(5, 4), (6, 2), (7, 5)], ids=["no space", "stripping", "as built"])
def test_fitting_finds_how_sentencepiece_treats_spaces_after_special_tokens(reported, later):
    ours = Tokenizer.rebuild(real_sentencepiece()[1])
    assert ours.fit("[INST]1[INST]\n2", reported)
    assert ours.count("[INST]\n\n[INST]") == later


def test_the_calibration_text_is_short(sentencepiece):
    assert len(CALIBRATION.encode()) < 400
    assert sentencepiece[1].count(CALIBRATION) <= 120


@pytest.mark.parametrize(("pre", "tokens"), [("gpt-2", 2), ("llama-bpe", 3), ("qwen2", 8), ("smollm", 8)])
def test_the_named_rule_decides_how_digits_group(pre, tokens):
    assert Tokenizer.rebuild(made_up(DIGITS, pre=pre)).count("1" * 8) == tokens


@pytest.mark.parametrize(("pre", "tokens"), [("llama-bpe", 1), ("dbrx", 3)])
def test_some_rules_take_a_whole_word_that_no_merge_leads_to(pre, tokens):
    assert Tokenizer.rebuild(made_up(DIGITS, pre=pre, words=["cat"])).count("cat") == tokens


@pytest.mark.parametrize("pre", [rule.names[0] for rule in ways._table().rules if not rule.characters] + ["unheard-of"])
def test_no_way_of_splitting_drops_any_text(pre):
    blueprint = Blueprint(made_up(["q q"], pre=pre))
    assert {blueprint.compile(way).count(CALIBRATION) for way in blueprint.ways} == {len(CALIBRATION.encode())}


@pytest.mark.parametrize(("kind", "pre"), [("llama", "gemma4"), ("gemma4", "gemma4"), ("gemma4", "")])
def test_bpe_over_characters_has_no_space_prefix_and_falls_back_to_bytes(kind, pre):
    vocabulary = made_up(["a b", "▁ ab"], kind=kind, pre=pre, alphabet=[*BYTE_TOKENS, *"ab▁é"])
    ours = Tokenizer.rebuild(vocabulary)
    assert [ours.count(text) for text in ("ab ab", "é", "ñ", "<|end|>ab", "")] == [2, 1, 2, 2, 0]


def test_fitting_switches_to_the_way_that_gives_the_reported_count():
    ours = Tokenizer.rebuild(made_up(DIGITS, pre="default"))
    assert ours.count("1" * 12) == 4
    assert ours.fit("1" * 8, 2)
    assert ours.count("1" * 12) == 3


def test_a_count_that_no_way_gives_changes_nothing():
    ours = Tokenizer.rebuild(made_up(DIGITS, pre="default"))
    assert not ours.fit("1" * 8, 1)
    assert ours.count("1" * 8) == 3


def test_a_later_fit_must_agree_with_the_first_sample():
    ours = Tokenizer.rebuild(made_up(DIGITS, words=["cat"]))
    assert ours.fit("1" * 8, 2)
    assert not ours.fit("1" * 12, 12)
    assert ours.fit("cat", 1)
    assert (ours.count("cat"), ours.count("1" * 12)) == (1, 3)


def test_an_ordinary_end_marker_is_one_token_unless_the_backend_spells_it_out():
    ours = Tokenizer.rebuild(made_up(DIGITS, words=["</s>"]))
    assert ours.count("a</s>") == 2
    assert ours.fit("a</s>", 5)


def test_remembered_turns_add_up_to_the_count_of_the_whole(sentencepiece, monkeypatch):
    monkeypatch.setattr(tally, "MOST_REMEMBERED", 5)
    model, ours = sentencepiece
    turns = [text * 9 for text in varied(30, markers=())]
    expected = [sum(1 + len(model.encode(turn)) for turn in turns[:size]) for size in range(30)]
    with ThreadPoolExecutor(4) as pool:
        prompts = ["".join(f"[INST]{turn}" for turn in turns[:size]) for size in range(30)]
        assert list(pool.map(ours.count, prompts)) == expected
    assert 0 < len(ours._tally._known) <= 5 + 4


def test_a_special_token_inside_a_longer_one_does_not_cut_it():
    ours = Tokenizer.rebuild(made_up(DIGITS, special=["<a>", "!<a>"]))
    assert ours.count("x" * 300 + "!<a>") == 301


def test_a_lone_surrogate_counts_as_the_replacement_character():
    assert Tokenizer.rebuild(made_up(DIGITS)).count("a\ud800") == 4


def test_a_run_too_long_for_the_regex_engine_is_still_counted():
    assert Tokenizer.rebuild(made_up(DIGITS, pre="gpt-4o")).count(" " * 1_100_000 + "a") == 1_100_001


def test_the_vocabularys_lists_are_not_kept():
    vocabulary = made_up(["a b"])
    before = sys.getrefcount(vocabulary.tokens), sys.getrefcount(vocabulary.merges)
    ours = Tokenizer.rebuild(vocabulary)
    after = sys.getrefcount(vocabulary.tokens), sys.getrefcount(vocabulary.merges)
    assert (after, ours.count("ab")) == (before, 1)


@pytest.mark.parametrize(
    "change", [{"kind": "bert"}, {"kind": "llama"}, {"merges": []}, {"merges": [7]}, {"tokens": [None, 3]}]
)
def test_odd_metadata_gives_no_tokenizer(change):
    assert Tokenizer.rebuild(replace(made_up(DIGITS), **change)) is None
    assert Tokenizer.rebuild(Vocabulary()) is None


def test_a_file_counts_without_its_truncation_and_padding(tmp_path):
    saved = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
    saved.truncation, saved.padding = tokenizers.Truncation(4), tokenizers.Padding(length=4)
    saved.save(tmp_path / "tokenizer.json")
    ours = Tokenizer.from_file(tmp_path / "tokenizer.json")
    assert (ours.count("ab"), ours.count("ab" * 9)) == (1, 9)
    assert (ours.fit("ab", 1), ours.fit("ab", 2)) == (True, False)


@pytest.mark.parametrize("content", [None, "{", "{}"])
def test_an_unusable_file_is_named(tmp_path, content):
    if content:
        (tmp_path / "broken.json").write_text(content)
    with pytest.raises(ConfigError, match=r"broken\.json"):
        Tokenizer.from_file(tmp_path / "broken.json")
