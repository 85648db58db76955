from parcels import MODEL, QUESTION, Parcel, track
from pydantic_ai import Agent


async def run(stream, **options):
    agent = Agent(f"openai:{MODEL}", instructions="You find parcels.", **options)
    if not stream:
        return (await agent.run(QUESTION)).output
    async with agent.run_stream(QUESTION) as result:
        return await result.get_output()


async def tool_loop(stream):
    return await run(stream, tools=[track])


async def structured(stream):
    return (await run(stream, output_type=Parcel)).model_dump()
