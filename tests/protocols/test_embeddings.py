import asyncio

import httpx
import ollama
import openai
import pytest
from aiohttp import web

from support.backend import Backend, FakeModel

LIMIT = 100  # words


class Embedder(Backend):
    """A text's vector is its number of words and 0.5. As `completions`, it cuts long texts in silence."""

    def __init__(self, kind="ollama", wait=0, counts=True, most_rows=None):
        super().__init__(kind, models={"m:latest": FakeModel("bert", trained=LIMIT)}, window=LIMIT)
        self.wait, self.counts, self.most_rows = wait, counts, most_rows

    def application(self):
        app = super().application()
        for path in ("/api/embed", "/api/embeddings", "/v1/embeddings"):
            app.router.add_post(path, self._embed)
        return app

    async def _embed(self, request):
        self.requests.append(body := await request.json())
        try:
            await asyncio.sleep(self.wait)
        except asyncio.CancelledError:
            self.hung_up.set()
            raise
        if "prompt" in body:
            return web.json_response({"embedding": [70.0, 7.0]})
        sizes = [len(text.split()) for text in body["input"]]
        if max(sizes) > LIMIT and self.kind != "completions" and not body.get("truncate", self.kind == "ollama"):
            return web.json_response({"error": "the input length exceeds the context length"}, status=400)
        rows = [[min(size, LIMIT), 0.5] for size in sizes][: self.most_rows]
        count = sum(row[0] for row in rows) * self.counts
        data = [{"index": index, "embedding": row} for index, row in enumerate(rows)][::-1]
        return web.json_response(
            {"embeddings": rows, "prompt_eval_count": count, "data": data, "usage": {"prompt_tokens": count}}
        )


@pytest.fixture(params=["ollama", "llama-server", "vllm", "completions"])
def kind(request):
    return request.param


def embed(gateway, given, path="/v1/embeddings", **fields):
    return gateway.post(path, json={"model": "m", "input": given, **fields})


@pytest.mark.parametrize("form", [{}, {"encoding_format": "float"}], ids=["base64", "float"])
def test_vectors_arrive_in_the_order_of_their_texts(start, kind, form):
    gateway = start(Embedder(kind), family=None, context=LIMIT)
    direct = openai.DefaultHttpxClient(trust_env=False, verify=False)
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="unused", http_client=direct) as client:
        reply = client.embeddings.create(model="m", input=["a b", "w " * 60, "c"], **form)
    assert 'protocol="embeddings"} 1.0' in gateway.get("/metrics").text
    assert [(row.index, row.embedding) for row in reply.data] == [(0, [2, 0.5]), (1, [60, 0.5]), (2, [1, 0.5])]
    assert reply.usage.prompt_tokens == 63


@pytest.mark.parametrize("words", [LIMIT + 1, 100 * LIMIT])
@pytest.mark.parametrize("path", ["/v1/embeddings", "/api/embed"])
def test_a_long_text_is_refused_whatever_truncate_says(start, kind, path, words):
    response = embed(start(Embedder(kind), context=LIMIT), ["short", "word " * words], path, truncate=True)
    assert (response.status_code, "context_length_exceeded" in response.text) == (400, True)


def test_a_server_that_may_cut_and_gives_no_count_gets_only_what_seems_to_fit(start):
    gateway = start(Embedder("completions", counts=False), context=LIMIT)
    assert [embed(gateway, "word " * words).status_code for words in (50, 110)] == [200, 400]


def test_a_cut_below_the_configured_window_is_a_loss(start):
    assert embed(start(Embedder("completions"), context=4096), "word " * 1000).json()["error"]["code"] == "context_lost"


def test_ollamas_routes_keep_one_window_and_their_own_scales(start):
    gateway = start(Embedder(), family=None)
    client = ollama.Client(gateway.url, trust_env=False, verify=False)
    assert client.embed("m", "a b", options={"num_ctx": 9}).embeddings == [[2, 0.5]]
    assert client.embeddings("m", "a b").embedding == [70, 7]
    assert client.embed("m").embeddings == []
    assert [request["options"] for request in gateway.backend.requests] == [{"num_ctx": LIMIT, "num_batch": LIMIT}] * 3


def test_missing_vectors_and_ignored_dimensions_are_errors(start):
    assert embed(start(Embedder(most_rows=1)), ["a", "b"]).status_code == 502
    assert embed(start(Embedder()), "a", dimensions=1).json()["error"]["param"] == "dimensions"


def test_bad_input_is_refused_by_name(start):
    gateway = start(Embedder())
    for given in (None, "", [], [1, 2], [[1, 2]], [None], {"a": "b"}, 3, ["a"] * 2049):
        response = embed(gateway, given)
        assert (response.status_code, response.json()["error"]["param"][:5]) == (400, "input")
    assert embed(gateway, "a", "/api/embeddings").status_code == 400
    assert gateway.backend.requests == []


def test_the_deadline_stops_the_backend(start):
    gateway = start(Embedder(wait=30), timeout_seconds=1)
    assert embed(gateway, "a").json()["error"]["code"] == "deadline_exceeded"
    assert gateway.backend.hung_up.wait(5)


def test_a_client_that_leaves_stops_the_backend(start):
    gateway = start(Embedder(wait=30))
    with pytest.raises(httpx.ReadTimeout):
        gateway.post("/api/embed", json={"model": "m", "input": "a"}, timeout=1)
    assert gateway.backend.hung_up.wait(5)
