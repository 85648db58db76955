"""What the generations of one request may take together, and what they took."""

from rawgate.attempts.base import Prepared
from rawgate.core.events import Usage
from rawgate.core.record import Generation
from rawgate.models.model import Model
from rawgate.pipeline.counts import Counts


class Budget:
    def __init__(self, prepared: Prepared, model: Model) -> None:
        self.counts = Counts(prepared, model)
        self.cached = ""  # the last prompt and its output
        self._record = prepared.record
        self._generations_left = prepared.entry.max_generations
        self._output_tokens = 0
        self._reasoning_tokens = 0

    @property
    def is_spent(self) -> bool:
        return self._generations_left <= 0

    @property
    def usage(self) -> Usage:
        prompt_tokens = self.counts.reported or self.counts.expected
        return Usage(prompt_tokens, self._output_tokens, self.counts.cached, self._reasoning_tokens)

    def spend(self, prompt: str, output: list[str], generation: Generation, reasoning_tokens: int) -> None:
        self.cached = "".join([prompt, *output])
        self._generations_left -= 1
        self._output_tokens += generation.output_tokens
        self._reasoning_tokens += reasoning_tokens
        self._record.tokens.reasoning += reasoning_tokens
        self._record.note_generation(prompt, output, generation.output_tokens)
        self._record.timeline.append(generation)
