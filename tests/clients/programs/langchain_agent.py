from langchain.agents import create_agent
from parcels import ASK, MODEL, Parcel, track


def run(agent, stream, messages=(ASK,)):
    """Gives the last state. Asking for `messages` is what makes the model stream."""
    if not stream:
        return agent.invoke({"messages": list(messages)})
    events = agent.stream({"messages": list(messages)}, stream_mode=["messages", "values"], subgraphs=True)
    return [value for subgraph, mode, value in events if mode == "values" and not subgraph][-1]


def tool_loop(stream):
    return run(create_agent(f"openai:{MODEL}", tools=[track]), stream)["messages"][-1].text


def structured(stream):
    return run(create_agent(f"openai:{MODEL}", response_format=Parcel), stream)["structured_response"].model_dump()
