"""Builds the variables that a template is rendered with."""

from msgspec import structs

from rawgate.core.request import Json, Message, Request, Tool
from rawgate.families.spec import Family
from rawgate.prompt.call_ids import rewrite_ids
from rawgate.prompt.environment import GLOBAL_NAMES
from rawgate.prompt.thinking import KEEPING, is_thinking, keeps_reasoning, switch_value, template_effort, wants_thinking
from rawgate.prompt.turns import arguments_of, split_turns


def template_variables(family: Family, request: Request, *, with_turns: bool, with_messages: bool = True) -> Json:
    """What transformers would pass. `with_turns` adds what templates like ours read; see macros.jinja."""
    messages = rewrite_ids(request.messages, family.call_ids)
    if family.late_system == "user":
        messages = (*messages[:1], *map(_system_as_user, messages[1:]))
    mapped = ("reasoning_effort", "enable_thinking", family.thinking_switch)
    kwargs = {k: v for k, v in request.template_kwargs.items() if k not in GLOBAL_NAMES and k not in mapped}
    variables = {
        "documents": None,
        **family.variables,
        **kwargs,
        "messages": [_message(message) for message in messages] if with_messages else [],
        "tools": [_tool(tool) for tool in request.tools] or None,
        "add_generation_prompt": True,
    }
    if (wish := wants_thinking(family, request)) is not None:
        variables["enable_thinking"] = wish
        variables[family.thinking_switch] = switch_value(family, request, wish)
    if effort := template_effort(family, request):
        variables[family.effort_variable] = kwargs.get(family.effort_variable, effort)
    keeps = keeps_reasoning(request)
    if keeps is not None:
        variables |= {key: keeps == keeping for key, keeping in KEEPING.items()}
    if with_turns:
        variables["keep_reasoning"] = bool(keeps)
        variables["system"], variables["turns"] = split_turns(messages, all_current=bool(keeps))
        variables["thinking"] = is_thinking(family, request)
    return variables


def _system_as_user(message: Message) -> Message:
    return structs.replace(message, role="user") if message.role == "system" else message


def _message(message: Message) -> Json:
    entry: Json = {"role": message.role, "content": message.text}
    if message.reasoning:
        entry["reasoning_content"] = entry["thinking"] = message.reasoning
    if message.calls:
        entry["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments_of(call)}}
            for call in message.calls
        ]
    if message.role == "tool":
        entry["tool_call_id"], entry["name"] = message.call_id, message.name
    return entry


def _tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}
