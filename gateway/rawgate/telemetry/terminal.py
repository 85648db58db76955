"""A request as one short line, for a person at a terminal."""

from rawgate.telemetry.summary import Summary


def request_line(summary: Summary) -> str:
    parts = [f"{summary.time.astimezone():%H:%M:%S}", summary.model, summary.outcome, f"{summary.seconds:.1f} s"]
    prompt_tokens = summary.reported_tokens or summary.expected_tokens
    if prompt_tokens:
        parts.append(f"{prompt_tokens:,} in, {summary.output_tokens:,} out")
    if summary.calls:
        parts.append(f"calls: {', '.join(summary.calls)}")
    if summary.finish == "length":
        parts.append("cut at the limit")
    parts += [f"context lost ({cause})" for cause in summary.losses]
    parts += [word for word in (*summary.guards, *summary.notices) if word != summary.outcome]
    parts.append(summary.error)
    return printable("  ".join(filter(None, parts)))


def printable(text: str) -> str:
    """Escapes line breaks and control codes, so that a caller's or a backend's text cannot drive the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
