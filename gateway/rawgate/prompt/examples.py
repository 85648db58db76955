"""Tells the model which tools solved similar requests. It is shown their names alone, so nobody's data gets out."""

from collections.abc import Collection, Sequence

from msgspec import structs

from rawgate.core.request import Example, Message
from rawgate.prompt.ranking import Ranking, stems

_HEADING = "Similar requests were solved with these tools, in order:"
_SHOWN = 2
_WINDOW_SHARE = 0.05
_CHARACTERS_A_TOKEN = 3
_READ = 4000  # characters at the end of a question


class Examples:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.all = tuple(examples)
        self._ranking = Ranking({index: stems(each.question[-_READ:]) for index, each in enumerate(examples)})

    def placed(self, messages: tuple[Message, ...], offered: Collection[str], window: int) -> tuple[Message, ...]:
        """With a hint after each user's message. It depends on nothing after that place, so the prefix cache holds."""
        room = int(window * _WINDOW_SHARE * _CHARACTERS_A_TOKEN)
        asks = [index for index, message in enumerate(messages) if _opens_turn(messages, index)]
        placed = list(messages)
        left = room
        for index in asks:
            is_last = index == asks[-1]
            hint = self._hint(messages[index].text, offered) if left > 0 or is_last else ""
            left -= len(hint)
            if hint and (left >= 0 or (is_last and len(hint) <= room)):
                placed[index] = structs.replace(messages[index], parts=(*messages[index].parts, hint))
        return tuple(placed)

    def _hint(self, question: str, offered: Collection[str]) -> str:
        ranked = (self.all[index] for index in self._ranking.best(question, len(self.all)))
        usable = [example for example in ranked if all(name in offered for name in example.tools)]
        lines = [f"- {', '.join(example.tools)}" for example in usable[:_SHOWN] if example.tools]
        if not lines or not usable[0].tools:  # the nearest one needed no tool
            return ""
        return "\n".join(["", _HEADING, *dict.fromkeys(lines)])


def _opens_turn(messages: tuple[Message, ...], index: int) -> bool:
    """What follows a result in a user's role is an agent's reminder."""
    return messages[index].role == "user" and (index == 0 or messages[index - 1].role != "tool")
