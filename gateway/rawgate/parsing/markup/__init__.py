"""A family's markers: compiled from its spec, and matched in the output."""
