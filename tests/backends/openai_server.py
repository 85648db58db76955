"""A scripted server with OpenAI's completion route, as vLLM and the servers like it have it."""

import json
import re

from aiohttp import web

from support.backend import MARKERS, Backend, count_tokens

_PIECES = re.compile(f"(?s){'|'.join(map(re.escape, MARKERS))}|.")
_EOS = ""


class OpenAiServer(Backend):
    """`erases` holds markers that it always drops, and `refuses` the status and words that a field provokes.

    `echoes` is whether its model follows a pattern, or "end" if it ends at once. `withholds` is mlx_lm's way.
    """

    def __init__(self, kind, *, listed=None, adds_bos=False, erases=(), echoes=True, counts=True, framing=0, **quirks):
        super().__init__(kind)
        vllm = {"owned_by": "vllm", "max_model_len": 8192} if kind == "vllm" else {}
        self.listed = {"id": "served", **vllm, **(listed or {})}
        self.adds_bos, self.erases, self.echoes, self.counts, self.framing = adds_bos, erases, echoes, counts, framing
        self.refuses = quirks.get("refuses", {})
        self.withholds = quirks.get("withholds", False)

    def application(self):
        app = web.Application()
        app.router.add_get("/v1/models", self._json(lambda _: {"data": [self.listed]}))
        app.router.add_post("/v1/completions", self._complete)
        if self.kind == "vllm":
            app.router.add_post("/tokenize", self._json(self._tokenize))
        if "chat_template" in self.listed:
            app.router.add_get("/tokenizer_info", self._json(lambda _: self.listed))
        return app

    def received(self, body):
        """The prompt as the model gets it."""
        return "<bos>" * (self.adds_bos and body.get("add_special_tokens", True)) + body["prompt"]

    def _tokenize(self, body):
        pieces = _PIECES.findall(self.received(body))
        return {"tokens": [hash(piece) for piece in pieces], "token_strs": pieces}

    def count(self, body):
        return count_tokens(self.received(body)) + self.framing

    def _probe(self, body):
        """The model goes on as it did when the prompt last ended this way."""
        self.probes.append(body)
        prompt = self.received(body)
        if self.echoes == "end":
            return [_EOS], "length" if body["max_tokens"] == 1 else "stop"
        ending = prompt[-min(len(prompt) // 2, 70) :]
        earlier = prompt.rfind(ending, 0, -1)
        if not self.echoes or earlier < 0:
            return ["x"], "length"
        pieces = _PIECES.findall(prompt[earlier + len(ending) :])[: body["max_tokens"]]
        if self.withholds and pieces[0] == "<tool_call>":
            return [""] * len(pieces), "tool_calls" if len(pieces) > 20 else "length"
        return pieces, "length"

    async def _complete(self, request):
        body = await request.json()
        for name in self.refuses.keys() & body.keys():
            status, said = self.refuses[name]
            return web.json_response({"detail": said}, status=status)
        counted, window = self.count(body), self.listed.get("max_model_len", 10**6)
        if counted + body["max_tokens"] > window:
            message = f"Requested token count exceeds the model's maximum context length of {window} tokens."
            return web.json_response({"object": "error", "message": message}, status=400)
        if body["max_tokens"] <= 48:
            (pieces, end), raw = self._probe(body), None
        else:
            self.requests.append(body)
            output = self._outputs.pop(0) if len(self._outputs) > 1 else self._outputs[0]
            pieces, end, raw = _PIECES.findall(output.text), output.end, output.raw
            counted = counted if output.counted == "truly" else output.counted
        erased = MARKERS if body.get("skip_special_tokens", True) else self.erases
        events = [{"choices": [{"text": "" if piece in erased else piece}], "usage": None} for piece in pieces]
        if "logprobs" in body and self.kind == "vllm":
            for choice in (event["choices"][0] for event in events):
                top = {"other": -3.0, choice["text"]: -0.25}
                choice["logprobs"] = {"tokens": [choice["text"]], "token_logprobs": [-0.25], "top_logprobs": [top]}
        events += [{"choices": [{"text": "", "finish_reason": end}]}] * (raw is None)
        usage = {
            "prompt_tokens": counted,
            "completion_tokens": len(pieces),
            "prompt_tokens_details": {"cached_tokens": 3},
        }
        events += [{"choices": [], "usage": usage}] * self.counts
        stream = ": ping\r\n\r\n" + "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)
        return web.Response(body=stream.encode() + (raw or b"") + b"data: [DONE]\n\n")
