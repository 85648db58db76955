"""GBNF notation, in the part that llama.cpp and xgrammar share. An expression is a string, and "" is the empty text."""

from collections.abc import Iterable


class Rules:
    """Names expressions, so that what is used twice is written once."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._bodies: dict[str, str] = {}

    def name(self, expression: str) -> str:
        if not expression or expression in self._bodies:
            return expression
        if expression not in self._names:
            self._names[expression] = self.reserve()
            self.define(self._names[expression], expression)
        return self._names[expression]

    def reserve(self) -> str:
        """A name to define later, for rules that refer to each other."""
        name = f"r{len(self._bodies)}"
        self._bodies[name] = ""
        return name

    def define(self, name: str, expression: str) -> None:
        self._bodies[name] = expression

    def either(self, choices: Iterable[str]) -> str:
        unique = dict.fromkeys(choices)
        rule = self.name(" | ".join(filter(None, unique)))
        return self.name(f"{rule}?") if rule and "" in unique else rule

    def repeat(self, item: str, least: int = 0, most: int | None = None, between: str = "") -> str:
        # llama.cpp multiplies the counts of nested groups and gives up at 2,000. It does not look into a name.
        if most == 0:
            return ""
        if not between:
            return self.name(f"{self.name(item)}{{{least},{'' if most is None else most}}}")
        others = self.repeat(row(between, item), max(least - 1, 0), None if most is None else most - 1)
        return self.name(row(item, others)) if least else self.either([row(item, others), ""])

    def members(self, members: Iterable[tuple[str, bool]], between: str) -> str:
        """Expressions in their order, each with whether it is required. Two rules a member."""
        first = later = ""  # the remaining members, before and after one has been written
        for member, required in reversed(list(members)):
            taken = row(member, later)
            first = self.name(taken) if required else self.either([taken, first])
            later = self.name(row(between, taken) if required else row(f"({row(between, member)})?", later))
        return first

    def grammar(self, root: str) -> str:
        return "".join([f"root ::= {root}\n", *(f"{name} ::= {body}\n" for name, body in self._bodies.items())])


def row(*parts: str) -> str:
    return " ".join(filter(None, parts))


def text(words: str) -> str:
    spelled = (_escaped(char) if char in '"\\' or not char.isprintable() else char for char in words)
    return f'"{"".join(spelled)}"' if words else ""


def none_of(characters: Iterable[str], ranges: str) -> str:
    return f"[^{ranges}{''.join(char if char.isalnum() else _escaped(char) for char in sorted(set(characters)))}]"


def _escaped(char: str) -> str:
    short = {'"': '\\"', "\\": "\\\\", "\n": "\\n"}
    return short.get(char) or (f"\\u{ord(char):04x}" if char <= "\uffff" else f"\\U{ord(char):08x}")
