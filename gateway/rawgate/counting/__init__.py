"""Token counts of our own, to set against what a backend reports."""
