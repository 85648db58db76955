"""What a backend reveals about which family a model belongs to."""

from msgspec import Struct


class Metadata(Struct, frozen=True, kw_only=True):
    names: tuple[str, ...] = ()  # the served name, the file's name, and names in its metadata
    architecture: str = ""
    renderer: str = ""  # Ollama's RENDERER line
    parser: str = ""  # Ollama's PARSER line
    template: str = ""  # Jinja or Go; Ollama hides the one inside a GGUF
    tokens: frozenset[str] | None = None  # the special tokens; None where the backend does not list them
    parameters: int | None = None
    embedding_length: int | None = None
    vocabulary_size: int | None = None
