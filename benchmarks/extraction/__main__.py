"""Extracts values from 40 texts under a schema, with more or less of that schema in the system text."""

import argparse
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import yaml

from rawgate.core.request import Json, ResponseFormat
from rawgate.prompt.instructions import about_format

TEXTS = yaml.safe_load(Path(__file__).with_name("texts.yaml").read_bytes())


def closed(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


FACT = closed(kind={"type": "string", "enum": ["preference", "decision", "fact", "procedure"]}, text={"type": "string"})
FACTS = closed(facts={"type": "array", "items": FACT})
ORDER = closed(
    quantity={"type": "integer"},
    price={"type": "integer", "description": "Of one item, in cents."},
    country={"type": "string", "description": "Its two-letter ISO code."},
    shipping={"type": "string", "enum": ["standard", "express", "pickup"], "description": "How it gets to the buyer."},
)
ARMS = ("nothing", "descriptions", "schema")


def system_text(arm: str, schema: Json) -> str:
    if arm == "nothing":
        return ""
    return "\n".join(about_format(ResponseFormat(schema), is_bound=arm == "descriptions", beside_tools=False))


def extract(server: httpx.Client, system: str, schema: Json, question: str) -> Json:
    """An answer that the token limit cuts holds nothing."""
    messages = [{"role": "system", "content": system}] if system else []
    body = {
        "messages": [*messages, {"role": "user", "content": question}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
        "temperature": 0,
        "max_tokens": 250,
    }
    choice = server.post("/v1/chat/completions", json=body).raise_for_status().json()["choices"][0]
    answer: Json = json.loads(choice["message"]["content"]) if choice["finish_reason"] == "stop" else {}
    return answer


def score_note(answer: Json, wanted: dict[str, str]) -> Counter[str]:
    facts = answer.get("facts", [])
    kinds = {word: {fact["kind"] for fact in facts if word in fact["text"].lower()} for word in wanted}
    texts = [fact["text"] for fact in facts]
    return Counter(
        found=sum(map(bool, kinds.values())),
        right=sum(kinds[word] == {kind} for word, kind in wanted.items()),
        duplicates=len(set(texts)) < len(texts),
    )


def score_order(answer: Json, wanted: list[object]) -> Counter[str]:
    return Counter(fields=sum(answer.get(key) == value for key, value in zip(ORDER["properties"], wanted, strict=True)))


def run_arm(server: httpx.Client, arm: str, slots: int) -> Counter[str]:
    tasks = (
        ("notes", FACTS, "Extract the facts from this note, each with its kind, as JSON.", score_note),
        ("orders", ORDER, "Extract the order from this message as JSON.", score_order),
    )
    total = Counter[str]()
    with ThreadPoolExecutor(slots) as pool:
        for name, schema, instruction, score in tasks:
            ask = partial(extract, server, system_text(arm, schema), schema)
            answers = pool.map(ask, [f"{instruction}\n\n{text}" for text, _ in TEXTS[name]])
            for answer, (_, wanted) in zip(answers, TEXTS[name], strict=True):
                total += score(answer, wanted)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.extraction", description=__doc__)
    parser.add_argument("--url", required=True, help="of a llama-server with one model, started with --jinja")
    parser.add_argument("--slots", type=int, default=1, help="texts at a time, up to the server's --parallel")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    args = parser.parse_args()
    facts = sum(len(wanted) for _, wanted in TEXTS["notes"])
    fields = sum(len(wanted) for _, wanted in TEXTS["orders"])
    print(f"| Shown | Facts, of {facts} | Of the right kind | Notes with duplicates | Order fields, of {fields} |")
    print("|---|--:|--:|--:|--:|")
    with httpx.Client(base_url=args.url, timeout=3000, trust_env=False) as server:
        for arm in args.arms:
            total = run_arm(server, arm, args.slots)
            print(
                f"| {arm} | {total['found']} | {total['right']} | {total['duplicates']} | {total['fields']} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
