from functools import partial

from openai import OpenAI
from parcels import ASK, MODEL, Parcel, chat_loop


def complete(stream, whole="create", **request):
    completions = OpenAI().chat.completions
    if not stream:
        return getattr(completions, whole)(model=MODEL, **request).choices[0].message
    with completions.stream(model=MODEL, **request) as events:
        return events.get_final_completion().choices[0].message


def tool_loop(stream):
    return chat_loop(partial(complete, stream))


def structured(stream):
    return complete(stream, "parse", messages=[ASK], response_format=Parcel).parsed.model_dump()
