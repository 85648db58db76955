from anthropic import Anthropic
from parcels import ASK, MODEL, SCHEMA, Parcel, track


def send(stream, whole="create", **request):
    messages = Anthropic().messages
    if not stream:
        return getattr(messages, whole)(model=MODEL, max_tokens=1024, **request)
    with messages.stream(model=MODEL, max_tokens=1024, **request) as events:
        return events.get_final_message()


def tool_loop(stream):
    messages, tools = [ASK], [{"name": "track", "description": "Finds a parcel.", "input_schema": SCHEMA}]
    while (reply := send(stream, messages=messages, tools=tools)).stop_reason == "tool_use":
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": track(**call.input)} for call in calls]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    return "".join(block.text for block in reply.content if block.type == "text")


def structured(stream):
    return send(stream, "parse", messages=[ASK], output_format=Parcel).parsed_output.model_dump()
