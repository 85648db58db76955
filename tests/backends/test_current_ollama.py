"""What Ollama's releases after 0.33 send."""

import json

import pytest
from aiohttp import web

from support.backend import Backend, FakeModel, Output, count_tokens
from support.chat import PARCEL

REPEATED = "prediction aborted, token repeat limit reached"


class Current(Backend):
    def __init__(self, model=None):
        super().__init__(version="0.40.4", models={"m:latest": model or FakeModel()})

    def _end(self, reason, counted, sent):
        return super()._end(reason, counted, sent) | {"prompt_eval_cached_count": 7}


class TwoRunners(Current):
    """On Apple silicon, a name with weights for both runners leads to MLX, which shows no vocabulary."""

    def _tags(self, _):
        rows = [{"size": 300, "details": {"format": "safetensors"}}, {"size": 200, "details": {"format": "gguf"}}]
        return {"models": [{"name": "m:latest", "digest": str(row["size"]), **row} for row in rows]}

    def _show(self, body):
        if body.get("runner") == "llamacpp":
            return super()._show(body)
        manifests = [{"runner": "mlx", "format": "safetensors"}, {"runner": "llamacpp", "format": "gguf"}]
        return {"details": {"format": "safetensors"}, "manifests": manifests}


def test_cached_tokens_are_passed_on(start):
    gateway = start(Current())
    assert gateway.chat().usage["prompt_tokens_details"] == {"cached_tokens": 7}
    reply = gateway.post("/api/generate", json={"model": "m", "prompt": "Hi", "stream": False})
    assert reply.json()["prompt_eval_cached_count"] == 7


@pytest.mark.parametrize(
    "output", [Output("Ha", raw=json.dumps({"error": REPEATED}).encode()), Output(REPEATED, status=500)]
)
def test_its_repetition_error_is_a_repetition_loop(start, output):
    gateway = start(Current())
    gateway.backend.play(output)
    assert gateway.chat().code == "repetition_loop"


@pytest.mark.parametrize(("limit", "reason"), [(50, "stop"), (2, "length")])
@pytest.mark.parametrize("last", [{"done": True}, {"done": True, "eval_count": 2}])
def test_a_last_line_without_a_reason_ends_the_reply(start, last, limit, reason):
    gateway = start(Current())
    gateway.backend.play(Output("Done.", raw=json.dumps(last).encode()))
    answer = gateway.chat(max_tokens=limit)
    assert (answer.text, answer.finish) == ("Done.", reason)


def test_mlx_is_given_the_schema(start):
    gateway = start(Current(FakeModel(format="safetensors")))
    gateway.backend.play('{"code": "P-7"}')
    gateway.chat(response_format={"type": "json_schema", "json_schema": {"schema": PARCEL}})
    assert gateway.backend.requests[0]["format"]["required"] == ["code"]


class Mlx(Current):
    """It shows no vocabulary, base name or head counts, and enforces only the trained length. A word is a token."""

    def __init__(self, has_xgrammar=True, modelfile="", architecture="qwen3_5", name="m:latest"):
        super().__init__(FakeModel(format="safetensors"))
        self.models = {name: self._lone}
        self.has_xgrammar = has_xgrammar
        self.trained = 262_144
        info = {"general.architecture": architecture, f"{architecture}.context_length": self.trained}
        details = {"format": "safetensors", "family": architecture, "runner": "mlx"}
        self.shown = {"details": details, "model_info": info, "modelfile": modelfile, "template": "{{ .Prompt }}"}

    def _show(self, body):
        return self.shown

    async def _generate(self, request):
        body = await request.json()
        self.words = len(body["prompt"].split()) + 20
        if "format" in body and not self.has_xgrammar:
            return web.json_response({"error": "structured output is unavailable"}, status=501)
        if self.words >= self.trained:
            error = f"input length ({self.words} tokens) exceeds the model's maximum context length"
            return web.json_response({"error": f"{error} ({self.trained} tokens)"}, status=400)
        first_window = dict(self.loaded)  # another `num_ctx` does not reload it
        try:
            return await super()._generate(request)
        finally:
            self.loaded |= first_window

    def _end(self, reason, counted, sent):
        return super()._end(reason, self.words, sent)


def words(count):
    return [{"role": "user", "content": "meadows " * count}]


def test_an_mlx_model_with_no_head_counts_has_room_for_an_agent(start):
    gateway = start(Mlx())
    assert gateway.get("/v1/models").json()["data"][0]["max_model_len"] == 65_536
    assert gateway.chat(words(40_000)).text == "Done."


def test_the_window_of_the_program_that_loaded_it_first_is_no_limit(start):
    backend = Mlx()
    backend.loaded["m:latest"] = 4096
    assert start(backend).chat(words(9000)).text == "Done."


def test_the_runners_own_refusal_of_a_long_prompt_is_an_overflow(start):
    backend = Mlx()
    backend.trained = 1000
    assert start(backend).chat(words(1000)).code == "context_length_exceeded"


def test_near_the_window_the_backends_count_takes_the_place_of_our_guess(start):
    gateway = start(Mlx(), family="qwen3", context=4096)
    gateway.backend.play(Output("<think>\nOne, two, three and four.\n</think>\n\nDone.", pace=0.001))
    assert gateway.chat(words(3700)).reasoning == "One, two, three and four."
    assert gateway.chat(words(4200)).code == "context_length_exceeded"
    assert len(gateway.backend.requests) == 1


def expected(gateway, count):
    return int(gateway.chat(words(count)).headers["x-rawgate-expected-tokens"])


def test_an_estimate_follows_the_counts_that_were_reported(start):
    gateway = start(Mlx())
    assert expected(gateway, 1000) > 1300
    assert expected(gateway, 2000) == pytest.approx(2020, rel=0.02)


def test_a_prompt_that_was_cut_does_not_teach_the_estimate(start):
    gateway = start(
        Current(FakeModel(format="safetensors", info={"tokenizer.ggml.tokens": []})), on_context_loss="warn"
    )
    gateway.backend.play(Output(counted=100))
    assert expected(gateway, 1000) == expected(gateway, 1000)


def test_xgrammar_gets_no_length_of_a_string_and_the_answer_is_still_held_to_it(start):
    gateway = start(Mlx())
    gateway.backend.play('{"minLength": ["far too long"]}')
    schema = {"type": "object", "properties": {"minLength": {"items": {"type": "string", "maxLength": 3}}}}
    answer = gateway.chat(response_format={"type": "json_schema", "json_schema": {"schema": schema}})
    assert gateway.backend.requests[0]["format"]["properties"]["minLength"]["items"] == {"type": "string"}
    assert answer.code == "invalid_output"


def test_a_runner_without_xgrammar_is_shown_the_schema_instead(start):
    gateway = start(Mlx(has_xgrammar=False))
    gateway.backend.play('{"code": "P-7"}')
    answer = gateway.chat(response_format={"type": "json_schema", "json_schema": {"schema": PARCEL}})
    assert answer.text == '{"code": "P-7"}'
    assert '"minimum"' in gateway.backend.prompts[0]


def test_the_renderer_of_an_imported_qwen3_does_not_make_it_a_coder(start):
    backend = Mlx(modelfile="RENDERER qwen3-coder\nPARSER qwen3\n", architecture="qwen3", name="qwen3:8b")
    gateway = start(backend, family=None, model="qwen3:8b")
    gateway.backend.play("<think>\nEasy.\n</think>\n\nFour.")
    answer = gateway.chat()
    assert (answer.error, answer.reasoning, answer.text) == ({}, "Easy.", "Four.")


def test_a_name_with_two_runners_is_listed_once_and_counted_with_its_twins_vocabulary(start):
    gateway = start(TwoRunners())
    assert [row["size"] for row in gateway.get("/api/tags").json()["models"]] == [300]
    headers = gateway.chat().headers
    assert headers["x-rawgate-counting"] == "exact"
    assert headers["x-rawgate-expected-tokens"] == str(count_tokens(gateway.backend.prompts[0]))


def test_the_renderer_and_parser_keys_count_for_more_than_the_modelfile(start):
    model = FakeModel(modelfile='SYSTEM """\nRENDERER qwen3-coder\nPARSER x\n"""', shown={"renderer": "gemma4"})
    gateway = start(Current(model), family=None)
    gateway.chat()
    assert "<|turn>user" in gateway.backend.prompts[0]
