import pytest

from support.backend import Backend, FakeModel, Output
from support.chat import ASK, TRACK, hermes, step, tool

LOOP = Output("Well. ", forever="Let me think about this again. ", pace=0.0002)
PUBLISH = tool("publish", {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]})


def guards(answer):
    return answer.headers.get("x-rawgate-guards")


def options(gateway, index=-1):
    return gateway.backend.requests[index]["options"]


class TestMemory:
    @staticmethod
    def start(start, budget, **entry):
        shape = {"llama.block_count": 25, "llama.embedding_length": 1000, "llama.attention.head_count": 10}
        model = FakeModel(info=shape, listed={"size": 2 * 10**9})  # 100 kB a token
        return start(Backend(models={"m:latest": model}), upstream={"memory_budget": budget}, **entry)

    @pytest.mark.parametrize(
        ("budget", "entry", "window", "trip"),
        [("3GB", {}, 9984, "memory_budget"), ("7GB", {}, 49_920, None), ("7GB", {"context": 4096}, 4096, None)],
    )
    def test_the_largest_window_that_fits_is_the_ceiling(self, start, budget, entry, window, trip):
        gateway = self.start(start, budget, keep_alive="30m", **entry)
        assert gateway.get("/v1/models/m").json()["max_model_len"] == window
        assert guards(gateway.chat()) == trip
        assert (options(gateway)["num_ctx"], gateway.backend.requests[0]["keep_alive"]) == (min(window, 16_384), "30m")

    def test_a_model_that_cannot_fit_is_refused_with_the_numbers_and_never_loaded(self, start):
        gateway = self.start(start, "2.1GB")
        assert "2.00 GB for its weights and 0.20 GB" in gateway.chat().error["message"]
        assert not gateway.backend.probes


@pytest.mark.parametrize(
    ("entry", "fields", "temperature"),
    [({}, {}, 0.6), ({}, {"reasoning_effort": "none"}, 0), ({"allow_greedy": True}, {}, 0)],
)
def test_greedy_decoding_is_lifted_only_while_thinking(start, entry, fields, temperature):
    gateway = start(family="qwen3", **entry)
    assert guards(gateway.chat(temperature=0, **fields)) == ("greedy_thinking" if temperature else None)
    assert options(gateway)["temperature"] == temperature


def said(role, text):
    return {"role": role, "content": text}


@pytest.mark.parametrize(
    ("family", "history", "tools", "thinks"),
    [
        ("granite3.3", ASK, [], True),
        ("granite3.3", ASK, [tool()], False),
        ("gemma4", [*ASK, *step("Porto")], [tool()], True),
        ("deepseek-v3.1", ASK, [], True),
        ("deepseek-v3.1", [*ASK, *step("Porto")], [tool()], False),
        ("smollm3", ASK, [], True),
        ("smollm3", [said("system", "/no_think"), *ASK], [], False),
        ("qwen3", [said("user", "Hi /no_think")], [], False),
        ("qwen3", [said("system", "/no_think"), said("user", "Hi /think")], [], True),
        ("qwen3", [*ASK, *step("/no_think")], [tool()], True),
        ("qwen3-thinking", [said("user", "Hi /no_think")], [], True),
    ],
)
def test_a_turn_that_will_not_think_keeps_a_temperature_of_0(start, family, history, tools, thinks):
    gateway = start(family=family)
    gateway.chat(history, tools=tools, temperature=0, reasoning_effort="high")
    assert (gateway.backend.requests[0]["options"]["temperature"] > 0) == thinks


class TestRepetition:
    def test_a_loop_that_nobody_has_seen_is_retried_with_stronger_sampling(self, start):
        gateway = start()
        gateway.backend.play(LOOP, "It is in Porto.")
        answer = gateway.chat(temperature=0)
        assert (answer.text, guards(answer)) == ("It is in Porto.", "repetition")
        assert (options(gateway)["temperature"], options(gateway)["repeat_penalty"]) == (0.7, 1.1)

    def test_a_loop_in_arguments_is_retried_in_a_stream_too(self, start):
        gateway = start()
        gateway.backend.play(Output(hermes()[:-18], forever="and then some more, ", pace=0.0002), hermes())
        assert gateway.chat(stream=True, tools=[tool()]).calls == [TRACK]

    def test_otherwise_it_is_an_error_and_the_backend_is_stopped(self, start, stream):
        gateway = start()
        gateway.backend.play(LOOP)
        assert gateway.chat(stream=stream).code == "repetition_loop"
        assert len(gateway.backend.requests) == (1 if stream else 2)
        assert gateway.backend.hung_up.wait(10)

    def test_it_can_be_switched_off(self, start):
        gateway = start(stop_repetition=False, max_tokens=200)
        gateway.backend.play(LOOP)
        answer = gateway.chat()
        assert (answer.finish, guards(answer)) == ("length", "output_limit")

    def test_ollamas_silent_abort_is_named(self, start):
        gateway = start()
        gateway.backend.play(Output("000" * 31, end=None))
        assert "Ollama aborted" in gateway.chat(stream=True).error["message"]


class TestBudgets:
    def test_a_backend_that_goes_silent_is_given_up(self, start):
        gateway = start(stall_seconds=0.1)
        gateway.backend.play(Output(forever="x", wait=0.3, pace=0), Output(pace=1))
        assert gateway.chat(max_tokens=5).finish == "length"  # a wait before the first token is prefill
        answer = gateway.chat()
        assert (answer.code, guards(answer)) == ("deadline_exceeded", "stall")

    @pytest.mark.parametrize(
        ("entry", "fields"),
        [({"max_reasoning_tokens": 20}, {}), ({}, {"max_reasoning_tokens": 20}), ({"max_tokens": 60}, {})],
    )
    def test_long_reasoning_is_closed_and_the_model_answers(self, start, stream, entry, fields):
        gateway = start(family="qwen3.5", **entry)
        gateway.backend.play(Output(" ".join(map(str, range(500))), pace=0.005), "Porto.")
        answer = gateway.chat(stream=stream, **fields)
        assert (answer.text, answer.finish) == ("Porto.", "stop")
        assert answer.reasoning.startswith("0 1 2")
        assert gateway.backend.prompts[1].split() == f"{gateway.backend.prompts[0]}{answer.reasoning} </think>".split()

    @pytest.mark.parametrize(
        ("second", "text", "calls"), [("Porto.", "Porto.", []), (hermes(), "", [TRACK]), ("", "", [])]
    )
    def test_an_empty_reply_is_retried_once(self, start, second, text, calls):
        gateway = start(family="qwen3")
        gateway.backend.play("<think>\nEasy.\n</think>\n\n", second)
        answer = gateway.chat(tools=[tool()])
        assert (answer.reasoning, answer.text, answer.calls, guards(answer)) == ("Easy.", text, calls, "empty_reply")
        assert len(gateway.backend.requests) == 2


def steps(*triples):
    return [m for n, (name, code, result) in enumerate(triples) for m in step(result, f"c{n}", name, {"code": code})]


class TestToolLoops:
    A, B = ("track", "P-7", "same"), ("edit", "x", "ok")

    @pytest.mark.parametrize(
        ("history", "name", "loops"),
        [
            (steps(A, A), "track", True),
            (steps(A, B, A, B), "track", True),
            (steps(A), "track", False),
            (steps(A, ("track", "P-7", "other")), "track", False),
            (steps(A, B, A, ("edit", "y", "ok")), "track", False),
            (steps(A, A, B), "track", False),
            (steps(A, A) + ASK, "track", False),
            (steps(*[("GetJobStatus", "P-7", "running")] * 5), "GetJobStatus", False),
            (steps(*[("write_stdin", "P-7", "running")] * 5), "write_stdin", False),
        ],
    )
    def test_only_a_fruitless_cycle_is_stopped(self, start, history, name, loops):
        gateway = start()
        gateway.backend.play(hermes(name))
        answer = gateway.chat([*ASK, *history], tools=[tool(name)])
        assert (answer.code, len(answer.calls)) == (("tool_loop", 0) if loops else (None, 1))
        assert not loops or "polling_tools" in answer.error["message"]

    def test_the_model_gets_one_chance_with_a_note(self, start, stream):
        gateway = start()
        gateway.backend.play(f"Once more.\n{hermes()}", "It has not moved.")
        answer = gateway.chat([*ASK, *steps(self.A, self.A)], stream=stream, tools=[tool()])
        assert (answer.text, answer.calls) == ("Once more.\n\nIt has not moved.", [])
        assert "you have made it twice already" in gateway.backend.prompts[1]

    def test_max_steps_forces_an_answer_in_words(self, start):
        gateway = start(max_steps=2)
        gateway.backend.play(hermes(), hermes(), "I could not find it.")
        assert gateway.chat([*ASK, *steps(self.B)], tools=[tool()]).calls == [TRACK]
        answer = gateway.chat([*ASK, *steps(self.B, self.A)], tools=[tool()])
        assert (answer.text, answer.calls, guards(answer)) == ("I could not find it.", [], "max_steps")


class TestMustCall:
    def test_a_claim_of_success_is_never_streamed(self, start, stream):
        gateway = start(must_call=["publish"])
        gateway.backend.play("Published!", hermes("publish", {"title": "A"}))
        answer = gateway.chat(stream=stream, tools=[tool(), PUBLISH])
        assert (answer.text, answer.calls, guards(answer)) == ("", [("publish", {"title": "A"})], "must_call")

    def test_other_calls_pass_with_their_text(self, start):
        gateway = start(must_call=["publish"])
        gateway.backend.play(f"First this.\n{hermes()}")
        answer = gateway.chat(tools=[tool(), PUBLISH])
        assert (answer.text, answer.calls, guards(answer)) == ("First this.", [TRACK], None)

    @pytest.mark.parametrize(("history", "tools"), [(step("ok", name="publish"), [PUBLISH]), ([], [tool()])])
    def test_an_answer_passes_once_the_tool_has_run_or_where_it_is_not_on_offer(self, start, history, tools):
        assert start(must_call=["publish"]).chat([*ASK, *history], tools=tools).text == "Done."


def test_an_allow_list_narrows_the_tools_and_says_so(start):
    gateway = start(tools=["tr*"])
    assert guards(gateway.chat(tools=[tool(), PUBLISH])) == "tool_allow_list"
    assert [name in gateway.backend.prompts[0] for name in ("publish", "track")] == [False, True]
    refused = gateway.chat(tools=[tool(), PUBLISH], tool_choice={"type": "function", "function": {"name": "publish"}})
    assert "`tools` setting" in refused.error["message"]


def test_large_definitions_get_a_hint(start):
    answer = start(context=4096).chat(tools=[tool(description="word " * 400)])
    assert answer.headers["x-rawgate-notices"] == "large_tools"
