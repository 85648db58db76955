"""Text that begins the model's turn for it, up to the point where a constraint takes over."""

from rawgate.core.request import ToolCall
from rawgate.families.syntax import Syntax
from rawgate.parsing.parser import Parser
from rawgate.parsing.writing import close_reasoning, open_answer, write_calls, write_reasoning

_NAME = "\ue000name"
_KEY = "\ue000key"
_ID = "call00000"  # nine letters and digits suit every family


def after_reasoning(family: Syntax, prompt: str, reasoning: str = "") -> str:
    """The prompt, with this reasoning written and closed."""
    if Parser(family, (), prompt).in_reasoning:
        return prompt + reasoning + close_reasoning(family)
    if not reasoning:
        return prompt
    return prompt + write_reasoning(family, reasoning)


def before_answer(family: Syntax, prompt: str) -> str:
    opener = open_answer(family)
    return prompt if prompt.endswith(opener) else prompt + opener


def before_name(family: Syntax, prompt: str) -> str:
    """What comes next is a tool's name, as a JSON string."""
    head, quoted, _ = _written(family, _NAME).partition(f'"{_NAME}"')
    if quoted and _writes_json(family):
        return prompt + head
    return before_answer(family, prompt) + "The name of the tool that I call next, in quotes: "


def before_arguments(family: Syntax, prompt: str, name: str) -> str:
    """What comes next is the tool's arguments, as a JSON object."""
    if _writes_json(family):
        return prompt + _written(family, name).partition(f'{{"{_KEY}"')[0]
    # After its own call marker such a model expects tags or Python, and fights a JSON grammar. A code block is natural.
    return before_answer(family, prompt) + f"I call `{name}` with these arguments:\n```json\n"


def _written(family: Syntax, name: str) -> str:
    return write_calls(family, [ToolCall(_ID, name, {_KEY: 0})]) if family.call_patterns else ""


def _writes_json(family: Syntax) -> bool:
    if family.arguments.pair or family.arguments.codec != "json":
        return False
    return f'{{"{_KEY}": 0}}' in _written(family, _NAME)
