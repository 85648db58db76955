"""The official client, through the gateway, on both real servers."""

import openai
import pytest

from live.ggufs import copy_with_bos
from live.rig import WINDOW, ask

pytestmark = pytest.mark.full

QUESTION = "Describe the city of Paris in a long paragraph."


def text_of(chunks):
    return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)


@pytest.fixture
def verbatim(tmp_path):
    """A template that passes the last message on as the whole prompt."""
    path = tmp_path / "verbatim.jinja"
    path.write_text("{{ bos_token }}{{ messages[-1].content }}")
    return str(path)


def test_a_streamed_reply_equals_the_whole_one(gateway):
    ask(gateway, QUESTION, max_tokens=1)  # both replies then come from the prompt cache, and round alike
    whole = ask(gateway, QUESTION, max_tokens=16)
    chunks = list(ask(gateway, QUESTION, max_tokens=16, stream=True, stream_options={"include_usage": True}))
    assert "Paris" in whole.choices[0].message.content
    assert text_of(chunks) == whole.choices[0].message.content
    assert chunks[-1].usage.total_tokens == whole.usage.total_tokens


def test_usage_counts_the_whole_prompt_even_when_it_is_cached(gateway):
    short, again, longer = (ask(gateway, "cat" + " cat" * more, max_tokens=2).usage for more in (0, 0, 25))
    assert again.prompt_tokens == short.prompt_tokens
    assert longer.prompt_tokens == short.prompt_tokens + 25
    assert longer.total_tokens == longer.prompt_tokens + longer.completion_tokens


def test_a_finished_answer_ends_with_stop_and_holds_no_marker(gateway):
    choice = ask(gateway, "What is the capital of France? Answer in one sentence.", max_tokens=100).choices[0]
    assert choice.finish_reason == "stop"
    assert "Paris" in choice.message.content
    assert "<|" not in choice.message.content


def test_a_stop_word_ends_the_answer_before_it(served, verbatim):
    with served.gateway(template=verbatim) as client:
        choice = ask(client, "1, 2, 3, 4, 5,", max_tokens=40, stop=["8, 9"]).choices[0]
    assert (choice.message.content.strip(), choice.finish_reason) == ("6, 7,", "stop")


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
def test_the_token_limit_cuts_the_answer_and_says_so(gateway, field):
    reply = ask(gateway, QUESTION, **{field: 5})
    assert (reply.choices[0].finish_reason, reply.usage.completion_tokens) == ("length", 5)


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_longer_than_the_window_is_a_400(gateway, stream):
    with pytest.raises(openai.BadRequestError, match=f"maximum context length is {WINDOW} tokens") as caught:
        ask(gateway, "cat " * (WINDOW + 100), stream=stream)
    assert caught.value.code == "context_length_exceeded"


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_the_backend(serve, gguf, verbatim, stream):
    # The server has one slot, and counting to the end of the window would keep it for minutes.
    with (
        serve("smollm2:counting", gguf, flags=["--ctx-size", "8192"]) as served,
        served.gateway(template=verbatim, context=8192) as client,
    ):
        ask(client, "1, 2,", max_tokens=1)
        counting = ", ".join(map(str, range(1, 12))) + ","
        if stream:
            with ask(client, counting, max_tokens=8000, stream=True) as chunks:
                assert any("2" in text_of([chunk]) for chunk in chunks)
        else:
            with pytest.raises(openai.APITimeoutError):
                ask(client, counting, max_tokens=8000, timeout=2)
        assert ask(client, "1, 2,", max_tokens=1, timeout=45).usage.completion_tokens == 1


@pytest.mark.parametrize("server_adds_one", [False, True])
def test_the_prompt_has_exactly_one_bos(serve, gguf, verbatim, tmp_path, server_adds_one):
    (tmp_path / "with-bos.yaml").write_text('extends: chatml\nbos: "<|endoftext|>"\n')
    weights = copy_with_bos(gguf, tmp_path / "bos.gguf", "<|endoftext|>") if server_adds_one else gguf
    with (
        serve(f"bos:{server_adds_one}".lower(), weights) as served,
        served.gateway({"family_dirs": [str(tmp_path)]}, family="with-bos", template=verbatim) as client,
    ):
        assert ask(client, "cat", max_tokens=1).usage.prompt_tokens == 2
