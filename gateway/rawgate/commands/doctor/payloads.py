"""The requests that the doctor sends."""

import random

from rawgate.core.request import Json

# Common words: about one token each in any vocabulary, and never fewer.
_WORDS = (
    *("river", "stone", "house", "green", "paper", "table", "music", "light", "field", "glass", "north", "road"),
    *("book", "tree", "door", "ship", "bird", "wall", "farm", "gold", "lake", "hill", "fire", "wood"),
)
_SUBJECTS = ("invoice", "contact", "ticket", "order", "recipe", "flight", "parcel", "song", "article")
WEATHER, CLOCK = "get_weather", "get_time"
ASK_WEATHER = f"What is the weather in Paris? Use the {WEATHER} tool."
ASK_WORD = "Reply with the single word hello."
# Nothing in the prompt hints at it, so only a layer that enforces the schema can produce it.
ONLY_ANSWER = {"kq": "zv7"}


def filler(words: int) -> str:
    """Shuffled, so that a model that continues it does not fall into a cycle. A longer one extends a shorter one."""
    return " ".join(random.Random(0).choices(_WORDS, k=words))


def user(text: str) -> Json:
    return {"role": "user", "content": text}


def asking(text: str, *tools: Json) -> Json:
    return {"messages": [user(text)]} | ({"tools": list(tools)} if tools else {})


def _object(name: str, schema: Json) -> Json:
    return {"type": "object", "properties": {name: schema}, "required": [name], "additionalProperties": False}


def _tool(name: str, description: str, parameter: str, schema: Json) -> Json:
    parameters = _object(parameter, {"type": "string"} | schema)
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def weather(padding: int = 0) -> Json:
    """`padding` words are shared between the tool's description and its parameter's."""
    more = f" {filler(padding // 2)}" if padding else ""
    return _tool(WEATHER, f"Get the weather in a city.{more}", "city", {"description": f"The city.{more}"})


def clock() -> Json:
    return _tool(CLOCK, "Get the time.", "zone", {"description": "The time zone.", "enum": ["UTC", "CET"]})


def one_tool() -> Json:
    return asking(ASK_WEATHER, weather())


def many_tools(words: int) -> Json:
    others = [_tool(f"find_{name}", f"Find one {name} by its title.", "title", {}) for name in _SUBJECTS]
    system = f"You are an assistant that acts through tools. Ignore this word list: {filler(words)}."
    messages = [{"role": "system", "content": system}, user(ASK_WEATHER)]
    return {"messages": messages, "tools": [*others[:5], weather(), *others[5:]]}


def required_call() -> Json:
    return asking(ASK_WORD, clock()) | {"tool_choice": "required"}


def named_call() -> Json:
    """The question is for the other tool, so that a model cannot pass for a layer that obeys."""
    choice = {"type": "function", "function": {"name": CLOCK}}
    return asking(ASK_WEATHER, weather(), clock()) | {"tool_choice": choice}


def under_schema() -> Json:
    [(key, value)] = ONLY_ANSWER.items()
    schema = {"name": "answer", "strict": True, "schema": _object(key, {"type": "string", "enum": [value]})}
    return asking("Say hello in JSON.") | {"response_format": {"type": "json_schema", "json_schema": schema}}
