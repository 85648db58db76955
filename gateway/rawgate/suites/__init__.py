"""Suites of tasks: their format, and how they are loaded."""
