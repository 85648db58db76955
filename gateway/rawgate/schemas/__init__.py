"""Validating against a caller's JSON Schema, and restating it for a backend. No I/O."""
