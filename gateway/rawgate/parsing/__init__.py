"""From the text that a model writes to reasoning, answer text and calls."""
