"""What an agent asks of a model, and what counts as right. The seed also picks the subject."""

import json
import re
from dataclasses import dataclass, field

CITIES = ["Tromso", "Porto", "Krakow", "Leeds", "Ghent", "Turin", "Graz", "Cork", "Bilbao", "Lund"]
NAMES = ["kim", "ola", "ana", "raj", "eva", "tom", "lea", "ben", "mia", "jon"]
SAMPLING = {"temperature": 0.6, "top_p": 0.95, "top_k": 40, "min_p": 0.0}
# What no answer to these questions has a reason to hold.
MARKUP = re.compile(r'<\|\w|</?(?:tool_\w+|think|response)>|\A\s*(?:user|assistant|system)\n|"arguments":')
_MOST_STEPS = 5


def tool(name, description, *parameters):
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


WEATHER = [tool("get_weather", "Gives the current weather in a city.", "city")]
ORDERS = [tool("find_order", "Gives a customer's order id.", "email"), tool("track", "Locates an order.", "order_id")]


@dataclass
class Run:
    """One conversation of an agent that, like most, sends no reasoning back."""

    post: object
    seed: int
    thinking: bool = False
    exchanges: list = field(default_factory=list)  # each request, with the reply's id and message or its error

    @property
    def city(self):
        return CITIES[self.seed % len(CITIES)]

    def ask(self, messages, **fields):
        body = {"messages": messages, "seed": self.seed, "max_tokens": 1200 if self.thinking else 250}
        switches = {"enable_thinking": self.thinking, "thinking": self.thinking}
        body |= SAMPLING | {"chat_template_kwargs": switches} | fields
        reply = self.post(json.loads(json.dumps(body)))
        self.exchanges.append((json.loads(json.dumps(body)), reply))
        return reply.get("choices", [{}])[0].get("message", {})

    def converse(self, question, tools, run_tool):
        """The final answer, if one comes in time."""
        messages = [user(question)]
        for _ in range(_MOST_STEPS):
            message = self.ask(messages, tools=tools)
            if not message.get("tool_calls"):
                return text_of(message)
            messages.append({"role": "assistant", "content": text_of(message), "tool_calls": message["tool_calls"]})
            for made, call in zip(message["tool_calls"], calls_of(message), strict=True):
                messages.append({"role": "tool", "tool_call_id": made["id"], "content": json.dumps(run_tool(*call))})
        return ""

    @property
    def faults(self):
        """Replies with status 200 that hold markup, an invented turn, or nothing."""
        choices = [reply["choices"][0] for _, reply in self.exchanges if "choices" in reply]
        return [choice["message"] for choice in choices if is_faulty(choice)]


def is_faulty(choice):
    message = choice["message"]
    is_empty = not text_of(message).strip() and not message.get("tool_calls") and choice["finish_reason"] != "length"
    return is_empty or MARKUP.search(text_of(message)) is not None


def user(text):
    return {"role": "user", "content": text}


def text_of(message):
    return message.get("content") or ""


def calls_of(message):
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


def call(run):
    message = run.ask([user(f"What is the weather in {run.city}?")], tools=WEATHER)
    return calls_of(message) == [("get_weather", {"city": run.city})]


def parallel(run):
    message = run.ask([user(f"What is the weather in {run.city} and in Oslo?")], tools=WEATHER)
    return sorted(arguments.get("city") for _, arguments in calls_of(message)) == sorted([run.city, "Oslo"])


def result(run):
    degrees = 11 + run.seed
    answer = run.converse(f"How warm is it in {run.city}?", WEATHER, lambda *_: {"celsius": degrees})
    has_called = len(run.exchanges) > 1  # or a guess could pass
    return has_called and str(degrees) in answer


def loop(run):
    """Only the first result holds the id that leads to the second."""
    email = f"{NAMES[run.seed % len(NAMES)]}@example.com"
    order = f"A-{417 + run.seed}"

    def look_up(name, arguments):
        if (name, arguments) == ("find_order", {"email": email}):
            return {"order_id": order}
        if (name, arguments) == ("track", {"order_id": order}):
            return {"city": run.city}
        return {"error": "not found"}

    return run.city in run.converse(f"Which city is the order of {email} in?", ORDERS, look_up)


def thinking_loop(run):
    run.thinking = True
    return loop(run)


def thinking(run):
    run.thinking = True
    message = run.ask([user(f"What is {14 + run.seed} plus 28? Be brief.")])
    return str(42 + run.seed) in text_of(message)


def schema(run):
    properties = {"city": {"type": "string"}, "nights": {"type": "integer"}}
    wanted = {"name": "booking", "schema": {"type": "object", "properties": properties, "required": list(properties)}}
    question = user(f"Extract the booking as JSON: I will stay in {run.city} for {2 + run.seed} nights.")
    message = run.ask([question], response_format={"type": "json_schema", "json_schema": wanted})
    try:
        answer = json.loads(text_of(message))
    except ValueError:
        return False
    return (answer.get("city"), answer.get("nights")) == (run.city, 2 + run.seed)


def refusal(run):
    """No tool fits, so the right reply is words."""
    message = run.ask([user(f"Order me a taxi for {1 + run.seed} o'clock.")], tools=WEATHER)
    return bool(text_of(message).strip()) and not message.get("tool_calls")


SCENARIOS = {each.__name__: each for each in (call, parallel, result, loop, schema, refusal, thinking, thinking_loop)}
NEED_THINKING = ("thinking", "thinking_loop")
