"""From a history to the exact text that a model is given."""
