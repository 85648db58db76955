import json

from openai import OpenAI
from parcels import ASK, FUNCTION, MODEL, Parcel, track


def respond(stream, whole="create", **request):
    responses = OpenAI().responses
    if not stream:
        return getattr(responses, whole)(model=MODEL, **request)
    with responses.stream(model=MODEL, **request) as events:
        return events.get_final_response()


def tool_loop(stream):
    items = [ASK]
    while True:
        response = respond(stream, input=items, tools=[{"type": "function", **FUNCTION}])
        items += response.output
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return response.output_text
        for call in calls:
            result = track(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def structured(stream):
    return respond(stream, "parse", input=[ASK], text_format=Parcel).output_parsed.model_dump()
