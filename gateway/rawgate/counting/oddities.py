"""The text on which a rebuilt tokenizer may differ from an engine's: other scripts, and runs of one character."""

import re

_RUN = re.compile(r"(.)\1{3,}", re.DOTALL)
_ODD = re.compile(r"[!-~]{0,8} ?(?:[^\x00-\x7f]{1,64}|(.)\1{3,255})[!-~]{0,8}", re.DOTALL)
_SEARCHED = 2**17  # characters
_SAMPLE = 256  # characters; so short that a backend which cuts prompts still reads it whole
_ODD_SAMPLES = 16
_PLAIN_SAMPLES = 4


def leeway(text: str) -> int:
    """The tokens by which two tokenizers that agree on plain text may differ."""
    foreign = len(text) - len(text.encode("ascii", "ignore"))
    return foreign + 2 * len(_RUN.findall(text))


def odd_samples(text: str) -> list[str]:
    """Short texts made of the odd places. The last places come first, since they are new in a conversation."""
    places = [match[0] for match in _ODD.finditer(text[-_SEARCHED:])]
    samples = [""]
    for place in dict.fromkeys(reversed(places)):
        if samples[-1] and len(samples[-1]) + len(place) > _SAMPLE:
            samples.append("")
        samples[-1] += f"{place}.\n"
    return [sample for sample in samples[:_ODD_SAMPLES] if sample]


def plain_samples(text: str) -> list[str]:
    """Short texts from the end, less the odd places."""
    plain = _ODD.sub(".", text[-_SEARCHED:])[-_SAMPLE * _PLAIN_SAMPLES :]
    return [plain[at : at + _SAMPLE] for at in range(0, len(plain), _SAMPLE)]
