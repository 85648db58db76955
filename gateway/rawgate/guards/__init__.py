"""Checks on a request and its output. Each one only finds; the pipeline decides. No I/O."""
