"""Ids for requests, replies and calls."""

import secrets


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)
