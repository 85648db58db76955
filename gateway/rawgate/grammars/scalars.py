"""Numbers and string formats, which every codec spells alike."""

from collections.abc import Iterator

from rawgate.grammars.rules import Rules, row

_LARGEST = 10**19 - 1  # holds any 64-bit id, and ends a model's run of digits
NUMBER = '"-"? ("0" | [1-9] [0-9]{0,18}) ("." [0-9]{1,17})? ([eE] [+-]? [0-9]{1,2})?'

_FOURTH = "[2468] [048] | [13579] [26]"
_DAY = (
    '("0" [1-9] | "1" [0-2]) "-" ("0" [1-9] | "1" [0-9] | "2" [0-8])'
    ' | ("0" [13-9] | "1" [0-2]) "-" ("29" | "30") | ("0" [13578] | "1" [02]) "-31"'
)
_LEAP_YEAR = f'[1-9] [0-9] ("0" [48] | {_FOURTH}) | ({_FOURTH}) "00"'
_DATE = f'([1-9] [0-9]{{3}} "-" ({_DAY}) | ({_LEAP_YEAR}) "-02-29")'
_CLOCK = '([01] [0-9] | "2" [0-3]) ":" [0-5] [0-9]'
_TIME = f'{_CLOCK} ":" [0-5] [0-9] ("." [0-9]{{1,9}})? ("Z" | [+-] {_CLOCK})'
FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f'{_DATE} "T" {_TIME}',
    "uuid": ' "-" '.join(f"[0-9a-fA-F]{{{count}}}" for count in (8, 4, 4, 4, 12)),
}


def integer(rules: Rules, low: int = -_LARGEST, high: int = _LARGEST) -> str:
    negative = [row('"-"', digits) for digits in _naturals(max(-high, 1), -low)]
    return rules.either([*negative, *_naturals(max(low, 0), high)])


def _naturals(low: int, high: int) -> Iterator[str]:
    """Covers the range with blocks of the form: fixed digits, one digit from a range, free digits."""
    while low <= high:
        free = 0
        while low and low % 10 ** (free + 1) == 0 and low + 10 ** (free + 1) - 1 <= high:
            free += 1
        size = 10**free
        fixed, first = divmod(low // size, 10)
        if free and not fixed and first == 1 and high == _LARGEST:  # every longer number at once
            yield f"[1-9] [0-9]{{{free},{len(str(high)) - 1}}}"
            return
        count = min(10 - first, (high - low + 1) // size)
        yield row(f'"{fixed}"' if fixed else "", f"[{first}-{first + count - 1}]", f"[0-9]{{{free}}}" if free else "")
        low += count * size
