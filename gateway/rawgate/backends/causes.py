"""Quotes a backend's error. The caller gets all of it; the log gets only its cause, since it may echo the prompt.

An echo may be cut, escaped or be of the output, so it cannot be searched for. The log keeps only known words instead.
"""

import re

from rawgate.core.errors import BackendError, GatewayError

_LEFT_OUT = "[…]"
# The words of model servers' errors.
_WORDS = """
    a abort aborted address again allocate allocation allowed already an and architecture are argument assert assertion
    at available backend bad batch be been broken buffer busy by cache call can cancel canceled cancelled cannot chat
    check closed compute connect connection content context could crashed create cuda data dead deadline decode device
    did died does due during embedding embeddings empty encode encountered engine eof error exceeded exceeds exception
    exit exited expected fail failed failure fatal field file find for format found from gateway generate generation
    ggml gpu grammar has health image in index inference initialize input internal invalid is json killed kv large later
    length limit limitations llama load loaded loading logs long longer many maximum may memory metal missing model
    models more multimodal must no not of ollama on only option or out overloaded parameter parse parsing pending
    please pooling post predict prediction process processing prompt provided queue range read reason refused request
    requests required requires reset resource response retry rocm run runner running runtime sampler sampling schema
    server service shutting signal size slot start started status stopped stream support supported system template
    tensor terminated than the this time timed timeout to token tokenize tokens too tool try type unable unavailable
    unexpected unexpectedly unknown unsupported up upstream valid validation value vision vulkan waiting was while with
    worker
"""
# The only figures that are kept.
_FIGURE = r"exit (?:status|code) \d{1,3}|\d{1,4}\.\d{1,2} [GM]iB"
_KNOWN_START = re.compile(rf"(?i)(?:(?:{_FIGURE}|{'|'.join(_WORDS.split())})(?:[ :,.;()]+|$))*")
_CLAUSES = re.compile(r".*[:,.;]")
# These often come last, after a path or the echo.
_CAUSES = re.compile(
    r"(?i)out of memory|cudaMalloc failed|unable to allocate|failed to allocate|illegal memory access|GGML_ASSERT"
    r"|segmentation fault|signal: (?:killed|aborted)|connection (?:refused|reset)|no such file|no space left"
    r"|permission denied|unknown model architecture|unexpected EOF|exit status \d{1,3}\b"
)


def quoting(lead: str, detail: str, kind: type[GatewayError] = BackendError) -> GatewayError:
    return kind(f"{lead}: {detail}", public=f"{lead}: {cause_in(detail)}")


def cause_in(detail: str) -> str:
    """The error up to its first clause with an unknown word, and any well-known cause in the rest."""
    known = _KNOWN_START.match(detail)
    assert known
    if known[0] == detail:
        return detail
    start = (_CLAUSES.match(known[0]) or known)[0]
    causes = dict.fromkeys(_CAUSES.findall(detail, len(start)))
    return " ".join([start.strip(), _LEFT_OUT, *causes]).lstrip()
