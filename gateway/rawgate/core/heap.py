"""Gives memory back to the system after one-off work."""

import ctypes
import sys


def release() -> None:
    """Returns freed memory to the system.

    glibc keeps what is freed, and building a large tokenizer frees hundreds of megabytes.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
