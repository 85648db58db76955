"""The characters of a string that must not hold certain words, such as its own closer."""

from collections.abc import Collection

from rawgate.grammars.rules import Rules, none_of, row, text

# No surrogates, since half a pair cannot be read, and no `\/`, which Python keeps as two characters.
_ESCAPE = r'"\\" (["\\bfnrt] | "u" ([0-9a-cA-CefEF] [0-9a-fA-F] | [dD] [0-7]) [0-9a-fA-F]{2})'
_MOST_RULES = 1_500


class Characters:
    """An automaton whose state is the longest beginning of a banned word that the text ends with."""

    def __init__(self, rules: Rules, banned: Collection[str], *, escapes: bool) -> None:
        self._rules, self._escapes = rules, escapes
        self._banned = {word for word in banned if not (escapes and set(word) & set('"\\\n'))}
        self._known: dict[tuple[int, int | None, str], str] = {}

    def between(self, least: int, most: int | None, not_first: str = "") -> str:
        """So many characters, of which the first is none of `not_first`."""
        key = least, most, not_first
        if key not in self._known:
            plain = not (self._banned or not_first)
            self._known[key] = self._rules.repeat(self._other(""), least, most) if plain else self._counted(*key)
        return self._known[key]

    def _counted(self, least: int, most: int | None, not_first: str) -> str:
        steps = max(least, 1) if most is None else most
        moves = _moves(self._shortened(_MOST_RULES // (steps + 1)))
        following = self._endless(moves) if most is None else dict.fromkeys(moves, "")
        for written in reversed(range(steps)):
            states = {state: ahead for state, ahead in moves.items() if len(state) <= written}
            following = {
                state: self._rules.name(self._step(ahead, following, written >= least, "" if written else not_first))
                for state, ahead in states.items()
            }
        return following[""]

    def _endless(self, moves: dict[str, dict[str, str | None]]) -> dict[str, str]:
        names = {state: self._rules.reserve() for state in moves}
        for state, ahead in moves.items():
            self._rules.define(names[state], self._step(ahead, names, True, ""))
        return names

    def _step(self, ahead: dict[str, str | None], following: dict[str, str], may_end: bool, barred: str) -> str:
        choices = [row(self._other(barred + "".join(ahead)), following[""])]
        choices += [row(text(char), following[to]) for char, to in ahead.items() if to and char not in barred]
        return " | ".join([*choices, '""'] if may_end else choices)

    def _other(self, taken: str) -> str:
        if self._escapes:
            return self._rules.either([none_of(taken + '"\\', r"\u0000-\u001f"), self._rules.name(_ESCAPE)])
        return self._rules.name(none_of(taken, r"\u0000"))

    def _shortened(self, most_states: int) -> set[str]:
        """Counting takes a rule per state and position, so a long count bans the words' beginnings instead."""
        words = self._banned
        for length in range(max(map(len, words), default=0) - 1, 1, -1):
            if len(_beginnings(words)) <= most_states:
                break
            words = {word[:length] for word in words}
        return words


def _beginnings(words: Collection[str]) -> set[str]:
    return {"", *(word[:length] for word in words for length in range(len(word)))}


def _moves(words: Collection[str]) -> dict[str, dict[str, str | None]]:
    """Where a character leads from each state: None if it ends a word. Those not listed lead back to the start."""
    states = _beginnings(words)
    moves: dict[str, dict[str, str | None]] = {state: {} for state in sorted(states)}
    for state, ahead in moves.items():
        ends = [state[start:] for start in range(len(state) + 1) if state[start:] in states]
        for char in sorted({word[len(end)] for end in ends for word in words if word.startswith(end) and word != end}):
            longer = [end + char for end in ends]
            ahead[char] = None if any(end in words for end in longer) else next(e for e in longer if e in states)
    return moves
