from deepagents import create_deep_agent
from langchain_agent import run
from langchain_openai import ChatOpenAI
from parcels import MODEL, Parcel, track


def tool_loop(stream):
    return run(create_deep_agent(f"openai:{MODEL}", tools=[track]), stream)["messages"][-1].text


def structured(stream):
    agent = create_deep_agent(f"openai:{MODEL}", response_format=Parcel)
    return run(agent, stream)["structured_response"].model_dump()


def model(protocol):
    return f"openai:{MODEL}" if protocol == "responses" else ChatOpenAI(model=MODEL)


def newsroom(stream, protocol, findings):
    """An editor, a researcher for each topic of `findings`, and a publisher."""
    searched, published = [], []

    def search(topic: str) -> str:
        """Finds the news on a topic."""
        searched.append(topic)
        return findings[topic]

    def publish(article: str) -> str:
        """Publishes an article."""
        published.append(article)
        return f"edition-{len(article)}"

    def subagent(name, tool):
        return {"name": name, "description": f"The {name}.", "system_prompt": f"You are the {name}.", "tools": [tool]}

    staff = [*(subagent(f"{topic}-researcher", search) for topic in findings), subagent("publisher", publish)]
    editor = create_deep_agent(model(protocol), system_prompt="You are the editor.", subagents=staff)
    state = run(editor, stream, [{"role": "user", "content": "Make today's edition."}])
    return {"answer": state["messages"][-1].text, "searched": searched, "published": published}


def carry_on(stream, protocol, messages):
    return run(create_deep_agent(model(protocol), tools=[track]), stream, messages)["messages"][-1].text
