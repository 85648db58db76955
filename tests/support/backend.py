"""A scripted model server on loopback. It speaks Ollama's or llama-server's wire format."""

import asyncio
import itertools
import json
import math
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web

MARKERS = [
    *["<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>", "<think>", "</think>"],
    *["<bos>", "<|turn>", "<turn|>", "<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", '<|"|>'],
    *["<|tool_response>", "<tool_response|>", "[TOOL_CALLS]", "[ARGS]"],
]
# Byte-level BPE shows the 188 printable bytes as themselves, and the other 68 from U+0100 on.
BYTES = [chr(code) for code in range(256 + 68) if chr(code).isprintable() and code != 32]
_SPLIT = re.compile(f"({'|'.join(map(re.escape, MARKERS))})")


def count_tokens(text):
    """A marker is one token, and so is every other byte."""
    return sum(1 if span in MARKERS else len(span.encode()) for span in _SPLIT.split(text))


@dataclass
class Output:
    """One generation."""

    text: str = "Done."
    end: str | None = "stop"  # "length", or None for a stream that just stops
    forever: str = ""  # written again and again after the text
    wait: float = 0  # before the first byte
    pace: float = 0  # before each token
    counted: int | str = "truly"  # or a number, or "never"
    raw: bytes | None = None  # sent as it is, after the text
    status: int = 200  # with `text` as the error
    die: bool = False  # drop the connection after the text
    scores: dict = field(default_factory=dict)  # for some pieces, the likeliest tokens and their probabilities
    last: dict = field(default_factory=dict)  # more keys for the last event


@dataclass
class FakeModel:
    architecture: str = "llama"
    modelfile: str = ""
    adds_bos: bool = False
    digest: str = "1"
    format: str = "gguf"
    trained: int = 131_072
    shown: dict = field(default_factory=dict)  # more keys for /api/show
    info: dict = field(default_factory=dict)  # more keys for its model_info
    listed: dict = field(default_factory=dict)  # more keys for /api/tags


def _logprob(token, top, scores):
    if token in scores:
        likeliest = [{"token": other, "logprob": math.log(p)} for other, p in scores[token].items()]
        return {"token": token, "logprob": math.log(scores[token][token]), "top_logprobs": likeliest[:top]}
    likeliest = [{"token": f"no. {rank}", "logprob": -1.0 - rank} for rank in range(top)]
    return {"token": token, "logprob": -len(token) / 4, "bytes": list(token.encode()), "top_logprobs": likeliest}


class Backend:
    def __init__(self, kind="ollama", version="0.24.0", models=None, window=8192):
        self.kind, self.version, self.window = kind, version, window
        self.models = models or {"m:latest": FakeModel()}
        self.url, self.pieces = "", 0
        self.requests, self.probes, self.headers, self.unloaded = [], [], [], []
        self.loaded = {}  # the window of each model that Ollama has loaded
        self.probe = Output("x")  # the reply to a request for one token
        self.most_loadable = 2**31
        self.started, self.hung_up = threading.Event(), threading.Event()
        self._outputs = [Output()]

    def play(self, *outputs):
        """The next generations, in order. The last one repeats. A function is given the prompt."""
        self._outputs = [Output(output) if isinstance(output, str) else output for output in outputs]
        self.requests.clear()
        self.started.clear()
        self.hung_up.clear()

    @property
    def prompts(self):
        return [request["prompt"] for request in self.requests]

    def application(self):
        ollama = {"/api/version": self._version, "/api/tags": self._tags, "/api/ps": self._ps, "/api/show": self._show}
        llama = {"/props": self._props, "/v1/models": self._list, "/tokenize": self._tokenize}
        app = web.Application(client_max_size=2**27)
        for path, reply in (ollama if self.kind == "ollama" else llama).items():
            app.router.add_route("*", path, self._json(reply))
        app.router.add_post("/api/generate" if self.kind == "ollama" else "/completion", self._generate)
        return app

    def _json(self, reply):
        async def handle(request):
            self.headers.append(request.headers)
            return web.json_response(reply(await request.json() if request.body_exists else {}))

        return handle

    def _version(self, _):
        return {"version": self.version}

    def _tags(self, _):
        return {"models": [{"name": name, "digest": m.digest, **m.listed} for name, m in self.models.items()]}

    def _ps(self, _):
        return {"models": [{"name": name, "context_length": size} for name, size in self.loaded.items()]}

    def _show(self, body):
        model = self.models[body["model"]]
        tokens = [*BYTES, "þÿ", *MARKERS]
        vocabulary = {"tokens": tokens, "merges": ["þ ÿ"], "token_type": [1] * 257 + [3] * len(MARKERS)}
        tokenizer = {"model": "gpt2", "pre": "default", "bos_token_id": tokens.index("<bos>")}
        tokenizer |= {"add_bos_token": model.adds_bos} | (vocabulary if body.get("verbose") else {})
        info = {"general.architecture": model.architecture, f"{model.architecture}.context_length": model.trained}
        info |= {f"tokenizer.ggml.{key}": value for key, value in tokenizer.items()} | model.info
        return {"modelfile": model.modelfile, "details": {"format": model.format}, "model_info": info, **model.shown}

    def _props(self, _):
        return {"default_generation_settings": {"n_ctx": self.window}, "bos_token": "<bos>", **self._lone.shown}

    def _list(self, _):
        return {"data": [{"id": name, "meta": {"size": model.digest}} for name, model in self.models.items()]}

    def _tokenize(self, body):
        return {"tokens": [0] * (count_tokens(body["content"]) + self._lone.adds_bos)}

    @property
    def _lone(self):
        return next(iter(self.models.values()))

    async def _generate(self, request):
        body = await request.json()
        if "prompt" not in body:
            self.unloaded.append(body["model"])
            self.loaded.pop(body["model"], None)
            return web.json_response({"done": True, "done_reason": "unload"})
        options = body.get("options", body)
        limit = options.get("num_predict") or options["n_predict"]
        if options.get("num_ctx", 0) > self.most_loadable:
            self.loaded.pop(body["model"], None)
            return web.json_response({"error": "cudaMalloc failed: out of memory"}, status=500)
        if "num_ctx" in options:
            self.loaded[body["model"]] = options["num_ctx"]
        if limit == 1:
            self.probes.append(body)
            output = self.probe
        else:
            self.requests.append(body)
            output = self._outputs.pop(0) if len(self._outputs) > 1 else self._outputs[0]
            if callable(output):
                output = output(body["prompt"])
            self.started.set()
        if output.status != 200:
            return web.json_response({"error": output.text}, status=output.status)
        try:
            await asyncio.sleep(output.wait)
            return await self._stream(request, body, output, limit)
        except (asyncio.CancelledError, ConnectionError):
            self.hung_up.set()
            raise

    async def _stream(self, request, body, output, limit):
        model = self.models.get(body.get("model")) or self._lone
        stops = [] if model.format == "safetensors" else body.get("options", body).get("stop", [])
        text = min((output.text.partition(word)[0] for word in stops), key=len, default=output.text)
        spans = ([span] if span in MARKERS else re.findall("(?s).{1,3}", span) for span in _SPLIT.split(text))
        tail = itertools.repeat(output.forever) if output.forever else ()
        response, end, sent = web.StreamResponse(), output.end, 0
        await response.prepare(request)
        for piece in itertools.chain(*spans, tail):
            if sent == limit:
                end = "length"
                break
            sent += 1
            self.pieces += 1
            await asyncio.sleep(output.pace)
            await response.write(self._piece(body, model, piece, output.scores))
        if output.die:
            request.transport.close()
        elif output.raw is not None:
            await response.write(output.raw)
        elif end:
            prompt = body["prompt"]
            true_count = count_tokens(prompt if isinstance(prompt, str) else prompt["prompt_string"]) + model.adds_bos
            counted = {"truly": true_count, "never": None}.get(output.counted, output.counted)
            await response.write(self._line(self._end(end, counted, sent) | output.last))
        return response

    def _piece(self, body, model, piece, scores):
        if self.kind != "ollama":
            shown = piece not in MARKERS or piece in body["preserved_tokens"]
            text = piece if shown else ""
            scored = (
                {"completion_probabilities": [_logprob(text, body["n_probs"], scores)]} if "n_probs" in body else {}
            )
            return self._line({"content": text, "stop": False, **scored})
        erased = piece in MARKERS and self.version != "0.24.0" and model.format == "gguf"
        if erased and (body.get("raw") or "PARSER" not in model.modelfile):
            return b""
        logprobs = {"logprobs": [_logprob(piece, body.get("top_logprobs", 0), scores)]} if body.get("logprobs") else {}
        return self._line({"response": "" if erased else piece, "done": False, **logprobs})

    def _end(self, reason, counted, sent):
        if self.kind == "ollama":
            return {"done": True, "done_reason": reason, "prompt_eval_count": counted, "eval_count": sent}
        counts = {"tokens_evaluated": counted, "tokens_predicted": sent, "timings/cache_n": 3}
        return {"content": "", "stop": True, "stop_type": "eos" if reason == "stop" else "limit", **counts}

    def _line(self, event):
        return (f"{json.dumps(event)}\n" if self.kind == "ollama" else f"data: {json.dumps(event)}\n\n").encode()


@contextmanager
def listening(backend, port=0, tls=None):
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(backend.application(), handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start())
    backend.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield backend
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result(10)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
