import pytest

from support.backend import Backend, FakeModel, Output
from support.chat import ASK, step

SEES = {"capabilities": ["completion", "vision"], "modalities": {"vision": True}, "media_marker": "<media-7>"}


def image(url="data:image/png;base64,QUJD"):
    return {"type": "image_url", "image_url": {"url": url}}


def user(*parts):
    return {"role": "user", "content": [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts]}


def seeing(kind="ollama"):
    return Backend(kind, models={"m:latest": FakeModel(shown=SEES)})


@pytest.mark.parametrize("family", ["gemma3", "gemma4", "qwen3.5", "qwen3-instruct"])
def test_images_reach_the_backend_where_they_stood(start, kind, family):
    gateway = start(seeing(kind), family=family)
    answer = gateway.chat([user("Before [img-5]", image(), "after"), *step([image("data:image/png;base64,REVG")])])
    assert answer.headers["x-rawgate-counting"] == "estimate"
    sent = gateway.backend.requests[0]
    if kind == "ollama":
        text, images, marks = sent["prompt"], sent["images"], ["[img-0]", "[img-1]"]
    else:
        text, images, marks = sent["prompt"]["prompt_string"], sent["prompt"]["multimodal_data"], ["<media-7>"] * 2
    assert images == ["QUJD", "REVG"]
    assert f"Before [\u200bimg-5]\n{marks[0]}\nafter" in text
    assert marks[1] in text.partition("after")[2]


@pytest.mark.parametrize(
    ("backend", "part", "words"),
    [
        (Backend, image(), "no vision"),
        (seeing, image("http://127.0.0.1:9/cat.png"), "no URL is fetched"),
        (seeing, image("data:image/png;base64,?"), "not valid base64"),
        (seeing, {"type": "input_audio", "input_audio": {}}, "input_audio"),
    ],
)
def test_a_part_that_cannot_be_shown_is_a_400_now_and_a_note_later(start, backend, part, words):
    gateway = start(backend())
    refused = gateway.chat([user("Look.", part)])
    assert (refused.status, refused.error["param"]) == (400, "messages[0].content")
    assert words in refused.error["message"]
    for history in ([user(part), {"role": "assistant", "content": "Hm."}, *ASK], [*ASK, *step([part])]):
        assert gateway.chat(history).headers["x-rawgate-notices"] == "part_not_shown"
        assert words in gateway.backend.prompts[-1]


def test_lost_text_beside_an_image_is_still_noticed(start):
    gateway = start(seeing())
    gateway.backend.play(Output(counted=300))
    assert gateway.chat([user("word " * 400, image())]).code == "context_lost"


@pytest.mark.parametrize("role", ["system", "developer"])
def test_a_part_of_the_instructions_that_cannot_be_shown_is_a_400(start, role):
    refused = start().chat([user("Follow this chart.", image()) | {"role": role}, *ASK])
    assert (refused.status, refused.error["param"]) == (400, "messages[0].content")
