"""Measures the parser and the guards on runs that others have recorded."""
