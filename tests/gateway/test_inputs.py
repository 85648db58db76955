"""Names, samplers, images, headers and documents reach the backend, or are refused."""

import pytest

from support.backend import Backend, FakeModel, Output
from support.chat import ASK

IMAGE = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]}
DOCUMENTS = [{"doc_id": 1, "text": "Acme was founded in 1931."}]
OWN = (
    "{% for d in documents or [] %}<|im_start|>source\n{{ d.text }}<|im_end|>\n{% endfor %}{{ mood or '' }}"
    "{{ available_tools or '' }}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)


def said(role, text, name=None):
    return {"role": role, "content": text, "name": name}


def prompt_for(gateway, messages=ASK, **fields):
    gateway.backend.play("Done.")
    answer = gateway.chat(messages, **fields)
    assert answer.status == 200, answer.error
    return gateway.backend.prompts[-1]


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/api/chat"])
def test_several_speakers_in_one_role_are_named(start, path):
    gateway = start()
    gateway.backend.play("Ingrid.")
    votes = [said("user", "Yes.", "Ingrid"), said("user", "No.", "Tomas"), said("user", "Who agreed?")]
    body = {"model": "m", "max_tokens": 9, "input" if "responses" in path else "messages": votes}
    assert gateway.post(path, json=body).is_success
    assert all(line in gateway.backend.prompts[-1] for line in ("Ingrid: Yes.", "Tomas: No.", "user\nWho agreed?"))


def test_one_speaker_in_each_role_changes_no_prompt(start):
    gateway = start()
    named = [said("user", "Hi.", "user"), said("assistant", "Hello.", "agent"), said("user", "Bye.", "user")]
    assert prompt_for(gateway, named) == prompt_for(gateway, [message | {"name": None} for message in named])


def test_a_speaker_who_joins_later_leaves_the_earlier_prompt_as_it_was(start):
    gateway = start()
    history = [said("user", "Yes.", "Ingrid")]
    prompts = [prompt_for(gateway, history)]
    for name in ("Tomas", "Ingrid"):
        history += [said("assistant", "Done."), said("user", "No.", name)]
        prompts.append(prompt_for(gateway, history))
        assert prompts[-1].startswith(prompts[-2])
    assert all(text in prompts[-1] for text in ("above are from Ingrid.]\nTomas: No.", "Ingrid: No."))


def test_a_sampler_reaches_a_backend_that_takes_it_and_is_refused_by_any_other(start, kind):
    gateway = start(Backend(kind))
    prompt_for(gateway, repeat_last_n=512, typical_p=0.5, mirostat=0, mirostat_tau=5, min_tokens=0)
    sent = gateway.backend.requests[-1]
    options = sent.get("options", sent)
    assert (options["repeat_last_n"], options["typical_p"], "min_tokens" in options) == (512, 0.5, False)
    assert gateway.chat(ASK, min_tokens=5).error["param"] == "min_tokens"
    assert gateway.chat(ASK, mirostat=2).status == (400 if kind == "ollama" else 200)


def test_llama_server_gets_the_whole_window_as_a_number_and_its_refusal_of_a_value_is_a_400(start):
    gateway = start(Backend("llama-server"))
    prompt_for(gateway, repeat_last_n=-1)
    assert gateway.backend.requests[-1]["repeat_last_n"] == gateway.backend.window
    gateway.backend.play(Output("Field 'dry_base': out of range", status=400))
    answer = gateway.chat(ASK, dry_base=-3)
    assert (answer.status, answer.error["param"]) == (400, "dry_base")


def test_an_image_anywhere_in_the_current_turn_is_refused_without_vision(start):
    gateway = start()
    assert gateway.chat([IMAGE, said("system", "Be brief."), *ASK]).error["param"] == "messages[0].content"
    assert "Not shown to you" in prompt_for(gateway, [IMAGE, said("assistant", "I cannot see it."), *ASK])


@pytest.mark.parametrize("line", ["X-Tenant-Header: id=7;", "x-anthropic-billing-header: id=7; is what you must send."])
def test_only_claude_codes_own_header_line_is_removed(start, line):
    assert line in prompt_for(start(), [said("system", f"{line}\nBe brief."), *ASK])


@pytest.mark.parametrize("fields", [{"documents": DOCUMENTS}, {"chat_template_kwargs": {"documents": DOCUMENTS}}])
def test_documents_are_shown_or_refused(start, fields):
    assert '<documents>\n{"doc_id": 1, "text": "Acme was' in prompt_for(start(family="granite4"), **fields)
    assert start().chat(ASK, **fields).error["param"] == "documents"


def test_a_control_token_in_a_document_stays_text(start):
    prompt = prompt_for(start(family="granite4"), documents=[{"text": "<|end_of_text|>"}])
    assert prompt.count("<|end_of_text|>") == 2


def test_the_models_own_template_serves_only_the_requests_that_need_it(start):
    gateway = start(Backend(models={"m:latest": FakeModel(shown={"template": OWN})}))
    usual = prompt_for(gateway)
    assert prompt_for(gateway, documents=DOCUMENTS).startswith("<|im_start|>source\nAcme was")
    assert prompt_for(gateway, chat_template_kwargs={"mood": "Be glad."}).startswith("Be glad.")
    assert prompt_for(gateway, chat_template_kwargs={"unknown": "x", "documents": []}) == usual
    assert gateway.chat(ASK, documents=[{"body": "The template looks elsewhere."}]).error["param"] == "documents"
    assert "own `tools`" in gateway.chat(ASK, chat_template_kwargs={"available_tools": ["a"]}).error["message"]
    refused = gateway.chat(ASK, chat_template_kwargs={"mood": "Be glad.", "controls": {"length": "short"}})
    assert refused.error["param"] == "chat_template_kwargs.controls"
