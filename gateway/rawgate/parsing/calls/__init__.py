"""Readers of a whole call, one for each place and form in which a model writes one."""
