"""A token count without a vocabulary."""


def estimate(text: str) -> tuple[int, int]:
    """A best guess, and a floor that no real vocabulary goes below."""
    data = text.encode(errors="replace")
    return -(-len(data) * 2 // 7), len(data.split()) // 2
