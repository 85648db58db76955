"""A valid request for each route, using as many of its fields as go together."""

import json

from support.chat import ASK, TRACK, step, tool

SCHEMA = {
    "type": "object",
    "properties": {
        "code": {"type": "string", "description": "Its code.", "maxLength": 9},
        "days": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"$ref": "#/$defs/tag"}},
    },
    "required": ["code"],
    "$defs": {"tag": {"enum": ["new", "old"]}},
}
SYSTEM = {"role": "system", "content": "Be brief."}
SAMPLING = {"temperature": 0.5, "top_p": 0.9, "top_k": 5, "seed": 7, "stop": ["END"]}
KWARGS = {"chat_template_kwargs": {"enable_thinking": False}}
EARLIER = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello to you."}]
CALL = {"name": TRACK[0], "arguments": TRACK[1]}


def chat(schema):
    parts = [{"type": "text", "text": "And now?"}]
    return {
        "messages": [SYSTEM, *EARLIER, *ASK, *step("In Oslo."), {"role": "user", "content": parts}],
        "tools": [tool(parameters=schema, strict=False), tool("wait", {})],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "max_tokens": 200,
        "max_reasoning_tokens": 50,
        "reasoning_effort": "low",
        "stream_options": {"include_usage": True},
        **SAMPLING,
        **KWARGS,
    }


def responses(schema):
    return {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Where is P-7?"}]},
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look it up."}]},
            {"type": "function_call", "call_id": "c1", "name": "track", "arguments": json.dumps(TRACK[1])},
            {"type": "function_call_output", "call_id": "c1", "output": "In Oslo."},
        ],
        "tools": [
            {"type": "function", "name": "track", "parameters": schema},
            {"type": "custom", "name": "patch", "format": {"syntax": "regex", "definition": "a+"}},
            {"type": "namespace", "name": "post", "tools": [{"name": "wait"}]},
        ],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "track"}]},
        "reasoning": {"effort": "low"},
        "max_output_tokens": 200,
        "metadata": {"run": "1"},
        **KWARGS,
    }


def messages(schema):
    thought = {"type": "thinking", "thinking": "Look it up."}
    call = {"type": "tool_use", "id": "c1", "name": "track", "input": TRACK[1]}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "In Oslo."}]}
    return {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [*ASK, {"role": "assistant", "content": [thought, call]}, {"role": "user", "content": [result]}],
        "tools": [{"name": "track", "input_schema": schema, "input_examples": [TRACK[1]]}],
        "tool_choice": {"type": "auto"},
        "thinking": {"type": "enabled", "budget_tokens": 50},
        "stop_sequences": ["END"],
        "max_tokens": 200,
        **KWARGS,
    }


def ollama(schema):
    turn = {"role": "assistant", "thinking": "Look it up.", "tool_calls": [{"function": CALL}]}
    return {
        "messages": [SYSTEM, *ASK, turn, {"role": "tool", "tool_name": "track", "content": "In Oslo."}],
        "tools": [tool(parameters=schema)],
        "think": False,
        "options": {"num_ctx": 4096, "num_predict": 200, **SAMPLING},
    }


def forced(schema):
    return {"messages": ASK, "tools": [tool(parameters=schema, strict=True)], "tool_choice": "required"}


def structured(schema):
    return {"messages": ASK, "response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


WITH_SCHEMA = {
    "chat": ("/v1/chat/completions", chat),
    "forced": ("/v1/chat/completions", forced),
    "structured": ("/v1/chat/completions", structured),
    "responses": ("/v1/responses", responses),
    "messages": ("/v1/messages", messages),
    "count": ("/v1/messages/count_tokens", messages),
    "ollama": ("/api/chat", ollama),
}
SAMPLES = {name: (path, make(SCHEMA)) for name, (path, make) in WITH_SCHEMA.items()} | {
    "generate": ("/api/generate", {"prompt": "Hello.", "system": "Be brief.", "raw": False, "options": SAMPLING}),
    "completions": ("/v1/completions", {"prompt": "Once upon", "max_tokens": 50, **SAMPLING}),
    "embeddings": ("/v1/embeddings", {"input": ["a", "b"], "encoding_format": "base64", "dimensions": 2}),
    "embed": ("/api/embed", {"input": ["a", "b"], "truncate": False, "options": {"num_ctx": 512}}),
    "old-embed": ("/api/embeddings", {"prompt": "a"}),
    "show": ("/api/show", {"verbose": True}),
}
