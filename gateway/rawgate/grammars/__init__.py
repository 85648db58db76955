"""GBNF grammars that hold a model to a family's call format and a tool's schema. No I/O."""
