"""The log probability of a token that a model wrote."""

from msgspec import Struct


class Candidate(Struct, frozen=True):
    token: str = ""
    logprob: float = 0.0
    bytes: list[int] | None = None


class Logprob(Candidate, frozen=True):
    """OpenAI's form, which Ollama and llama-server share."""

    top_logprobs: list[Candidate] = []


Logprobs = tuple[Logprob, ...]
