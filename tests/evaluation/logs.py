"""Writes audit logs as the gateway would for a run of an agent."""

import itertools
import json
from pathlib import Path

from support.chat import tool

MAIL = {
    "type": "object",
    "properties": {
        "to": {"type": "string"},
        "body": {"type": "string"},
        "urgent": {"type": "boolean", "default": False},
        "subject": {"type": "string"},
    },
    "required": ["to", "body"],
}
TOOLS = [tool(), tool("mail", MAIL)]
_numbers = itertools.count()


def entry(name, messages, reply, conversation="c", **record):
    time = f"2027-01-31T09:00:00.{next(_numbers):06}Z"
    record = {
        "request_id": name,
        "time": time,
        "outcome": "ok",
        "conversation": conversation,
        "generations": 1,
    } | record
    request = {"model": "m", "messages": messages, "tools": TOOLS} if messages else None
    return {"version": 1, "record": record, "request": request, "reply": reply and {"message": reply}}


def turn(name, question, steps, answer, before=(), **record):
    """Each step is a tool, its arguments and its result. The last entry is `name`, and the others `name.N`."""
    messages = [*before, {"role": "user", "content": question}]
    entries = []
    for number, (called, arguments, result) in enumerate(steps):
        call = {"id": f"{name}{number}", "type": "function"}
        call["function"] = {"name": called, "arguments": json.dumps(arguments)}
        reply = {"role": "assistant", "content": None, "tool_calls": [call]}
        entries.append(entry(f"{name}.{number}", messages, reply, **record))
        messages = [*messages, reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    return [*entries, entry(name, messages, {"role": "assistant", "content": answer}, **record)]


def history(entries):
    return [*entries[-1]["request"]["messages"], entries[-1]["reply"]["message"]]


def write(*entries, path="log"):
    Path(path).write_text("".join(json.dumps(each) + "\n" for each in entries))
