import json

from ollama import Client
from parcels import ASK, MODEL, Parcel, track


def chat(stream, **request):
    reply = Client().chat(MODEL, stream=stream, **request)
    parts = [chunk.message for chunk in (reply if stream else [reply])]
    calls = [call for part in parts for call in part.tool_calls or ()]
    return {"role": "assistant", "content": "".join(part.content or "" for part in parts), "tool_calls": calls}


def tool_loop(stream):
    messages = [ASK]
    while (message := chat(stream, messages=messages, tools=[track]))["tool_calls"]:
        messages.append(message)
        for call in message["tool_calls"]:
            result = track(**call.function.arguments)
            messages.append({"role": "tool", "tool_name": call.function.name, "content": result})
    return message["content"]


def structured(stream):
    return json.loads(chat(stream, messages=[ASK], format=Parcel.model_json_schema())["content"])
