"""An OpenAI-compatible gateway that owns the prompt and the parsing for local model servers."""

__version__ = "0.2.0"
