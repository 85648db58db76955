import json
from functools import partial

import litellm
from parcels import ASK, MODEL, Parcel, chat_loop


def complete(stream, **request):
    reply = litellm.completion(model=f"openai/{MODEL}", stream=stream, **request)
    return (litellm.stream_chunk_builder(list(reply)) if stream else reply).choices[0].message


def tool_loop(stream):
    return chat_loop(partial(complete, stream))


def structured(stream):
    return json.loads(complete(stream, messages=[ASK], response_format=Parcel).content)
