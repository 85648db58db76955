"""SGLang, which has vLLM's routes and its own names for constraints."""

from rawgate.backends.base import Completion
from rawgate.backends.vllm import Vllm, VllmEngine
from rawgate.core import model_json
from rawgate.core.request import Json


class _Engine(VllmEngine):
    def _own_options(self, completion: Completion) -> Json:
        if completion.grammar is not None:
            return {"ebnf": completion.grammar}
        if completion.schema is not None:
            return {"json_schema": model_json.dumps(completion.schema)}
        return {}


class Sglang(Vllm):
    may_cut_input = True
    window_flag = "--context-length"
    engine = _Engine
