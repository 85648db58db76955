from parcels import MODEL, QUESTION, track
from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent, tool


def run(kind, stream, **options):
    return kind(tools=[tool(track)], model=OpenAIModel(MODEL), stream_outputs=stream, **options).run(QUESTION)


def tool_loop(stream):
    return run(ToolCallingAgent, stream)


def code_loop(stream):
    return run(CodeAgent, stream)


def structured(stream):
    return run(CodeAgent, stream, use_structured_outputs_internally=True)
