"""Readers of a call's arguments: JSON, Python literals and tagged pairs."""
