"""The task that every client is given."""

import json
import secrets

from pydantic import BaseModel, Field

MODEL = "qwen3:8b"
QUESTION = "Where is my parcel?"
ASK = {"role": "user", "content": QUESTION}
RUNS = []
SCHEMA = {
    "type": "object",
    "properties": {"code": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["code", "days"],
}
FUNCTION = {"name": "track", "description": "Finds a parcel.", "parameters": SCHEMA}


class Parcel(BaseModel):
    """A parcel on its way."""

    code: str
    days: int = Field(description="Days until it arrives")


def track(code: str, days: int) -> str:
    """Finds a parcel.

    Args:
        code: The code on its label.
        days: How far back to look.
    """
    # Nobody can know the result without running the tool.
    RUNS.append({"arguments": {"code": code, "days": days}, "result": f"depot-{secrets.token_hex(4)}"})
    return RUNS[-1]["result"]


def chat_loop(complete):
    """The usual loop on Chat Completions: the SDK's own message object goes back as it came."""
    messages = [ASK]
    while (message := complete(messages=messages, tools=[{"type": "function", "function": FUNCTION}])).tool_calls:
        messages.append(message)
        for call in message.tool_calls:
            result = track(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return message.content
