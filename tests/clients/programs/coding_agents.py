"""Requests in the shape that Claude Code and Codex send, carried by their vendors' SDKs."""

import json
import secrets

from anthropic import Anthropic
from openai import OpenAI
from parcels import FUNCTION, QUESTION, SCHEMA, track

CACHED = {"cache_control": {"type": "ephemeral"}}
OPTIONS = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {
        "url": {"type": "string", "format": "uri"},
        "mode": {"type": "string", "enum": ["content", "count"], "default": "content"},
        "-n": {"type": "boolean"},
        "limit": {"type": "integer", "exclusiveMinimum": 0, "maximum": 2**53 - 1},
        "labels": {"type": "object", "propertyNames": {"type": "string"}, "additionalProperties": {}},
    },
    "required": ["url"],
    "additionalProperties": False,
}
SPARE_TOOLS = [{"name": f"tool_{number}", "description": f"Does job {number}."} for number in range(30)]


def text(value, **more):
    return {"type": "text", "text": value, **more}


def claude_code(stream, rules):
    tools = [{**tool, "input_schema": OPTIONS} for tool in SPARE_TOOLS]
    tools.append({"name": "mcp__post__track", "description": "Finds a parcel.", "input_schema": SCHEMA, **CACHED})
    reminder = text("<system-reminder>The branch is main.</system-reminder>")
    messages = [{"role": "user", "content": [reminder, text(QUESTION, **CACHED)]}]
    while (reply := send_message(stream, rules, messages, tools)).stop_reason == "tool_use":
        call = reply.content[-1]
        result = {"type": "tool_result", "tool_use_id": call.id, "content": [text(track(**call.input))], **CACHED}
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    return {"answer": reply.content[-1].text, "called": call.name, "input_tokens": prompt_tokens(reply.usage)}


def prompt_tokens(usage):
    return usage.input_tokens + (usage.cache_read_input_tokens or 0)


def send_message(stream, rules, messages, tools):
    header = f"x-anthropic-billing-header: cc_version=2.1.80.a46; cc_entrypoint=cli; cch={secrets.token_hex(3)[:5]};"
    request = {
        "model": "claude-sonnet-4-5-20250929",
        "max_tokens": 32_000,
        "system": [text(header), text("You are a coding agent.", **CACHED), text(rules, **CACHED)],
        "messages": messages,
        "tools": tools,
        "thinking": {"type": "enabled", "budget_tokens": 31_999},
        "metadata": {"user_id": "user_1_session_1"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
        "betas": ["claude-code-20250219", "interleaved-thinking-2025-05-14"],
    }
    # Without a timeout of its own, the SDK refuses so high a limit for a whole reply.
    api = Anthropic(timeout=60).beta.messages
    if not stream:
        return api.create(**request)
    with api.stream(**request) as events:
        return events.get_final_message()


def codex(stream, rules):
    grammar = {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin Patch" /(.|\\n)+/'}
    tools = [
        *({"type": "function", **tool, "parameters": OPTIONS, "strict": False} for tool in SPARE_TOOLS),
        {"type": "namespace", "name": "mcp__post", "description": "Mail.", "tools": [{"type": "function", **FUNCTION}]},
        {"type": "custom", "name": "apply_patch", "description": "Edits files.", "format": grammar},
        {"type": "web_search", "external_web_access": False},
    ]
    opening = [("developer", "The sandbox is read-only."), ("user", "<cwd>/repo</cwd>"), ("user", QUESTION)]
    items = [{"type": "message", "role": r, "content": [{"type": "input_text", "text": t}]} for r, t in opening]
    calls = []
    while True:
        output = send_response(stream, rules, items, tools)
        items += [{key: value for key, value in item.items() if key not in ("id", "status")} for item in output]
        if (last := output[-1])["type"] == "message":
            return {"answer": last["content"][0]["text"], "calls": calls}
        calls.append({key: last[key] for key in ("type", "namespace", "name", "input") if key in last})
        result = track(**json.loads(last["arguments"])) if last["type"] == "function_call" else "Patched 1 file."
        items.append({"type": f"{last['type']}_output", "call_id": last["call_id"], "output": result})


def send_response(stream, rules, items, tools):
    reply = OpenAI().responses.create(
        model="gpt-5-codex",
        instructions=rules,
        input=items,
        tools=tools,
        tool_choice="auto",
        parallel_tool_calls=False,
        max_output_tokens=32_000,
        reasoning={"effort": "medium", "summary": "auto"},
        text={"verbosity": "low"},
        include=["reasoning.encrypted_content"],
        prompt_cache_key="session-1",
        store=False,
        stream=stream,
    )
    # Codex builds its history from the finished items, not from the last event.
    output = [event.item for event in reply if event.type == "response.output_item.done"] if stream else reply.output
    return [item.model_dump(exclude_none=True) for item in output]
