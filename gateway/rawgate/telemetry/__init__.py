"""Logs, metrics and recent history, all made from the record of a request."""
