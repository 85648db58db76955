"""Takes real models through agent scenarios, on rawgate and on the server's own route, and records what they wrote."""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from live.rig import KINDS, Served, run_llama_server, run_ollama
from real.scenarios import NEED_THINKING, SCENARIOS, Run, calls_of, text_of
from support.gateway import serving

RECORDED = Path(__file__).parent.parent / "data" / "recorded"
WINDOW = 4096
PATIENCE_SECONDS = 7200


@contextmanager
def served(kind, gguf, slots):
    name = gguf.stem.lower()
    if kind == "llama-server":
        flags = ["--jinja", "--parallel", str(slots), "--ctx-size", str(WINDOW * slots)]
        with run_llama_server(gguf, *flags, name=name) as server:
            yield server
        return
    with tempfile.TemporaryDirectory() as store, run_ollama(Path(store)) as ollama:
        yield Served(kind, ollama.url, ollama.create(name, gguf, f"PARAMETER num_ctx {WINDOW}"))


def post(url, model, body):
    with httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False) as client:
        return client.post(f"{url}/v1/chat/completions", json=body | {"model": model}).json()


def play(url, model, scenario, seeds):
    """Each seed's run, and how many were right and clean."""
    runs = [Run(partial(post, url, model), seed) for seed in range(seeds)]
    with ThreadPoolExecutor(seeds) as pool:
        passed = list(pool.map(SCENARIOS[scenario], runs))
    return runs, sum(is_right and not run.faults for is_right, run in zip(passed, runs, strict=True))


def recordings(runs, audit_log):
    """Each request with the model's raw outputs, and the reply that they became."""
    entries = [json.loads(line) for line in audit_log.read_bytes().splitlines()]
    by_id = {entry["record"]["reply_id"]: entry for entry in entries}
    for request, reply in (exchange for run in runs for exchange in run.exchanges):
        if "choices" not in reply:
            continue
        entry = by_id[reply["id"]]
        choice = reply["choices"][0]
        yield {
            "family": entry["record"]["family"],
            "request": request,
            "outputs": [generation["output"] for generation in entry["generations"]],
            "reply": {
                "text": text_of(choice["message"]),
                "calls": calls_of(choice["message"]),
                "finish": choice["finish_reason"],
            },
        }


def record(kind, gguf, args):
    """Prints one row of the table, and gives the faulty replies."""
    folder = RECORDED / f"{gguf.stem}.{kind}"
    audit_log = args.logs / f"{folder.name}.jsonl"
    patience = {"timeout_seconds": PATIENCE_SECONDS, "stall_seconds": PATIENCE_SECONDS}
    played = {}
    cells = {}
    with served(kind, gguf, args.seeds) as server:
        config = {"backends": {"local": {"url": server.url}}, "defaults": patience, "audit_log": str(audit_log)}
        with serving(config) as url:
            post(url, server.model, {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 2})
            for scenario in args.scenarios:
                if scenario in NEED_THINKING and not thinks(url, server.model):
                    continue
                played[scenario], ours = play(url, server.model, scenario, args.seeds)
                _, bare = play(server.url, server.model, scenario, args.seeds)
                cells[scenario] = f"{ours} ({bare})"
                print(f"{folder.name} {scenario}: {cells[scenario]}", file=sys.stderr, flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    for scenario, runs in played.items():
        lines = [json.dumps(each, ensure_ascii=False) + "\n" for each in recordings(runs, audit_log)]
        (folder / f"{scenario}.jsonl").write_text("".join(lines), encoding="utf-8")
    print(f"| {gguf.stem} | {kind} | {args.seeds} | {' | '.join(cells.get(name, '') for name in args.scenarios)} |")
    return [fault for runs in played.values() for run in runs for fault in run.faults]


def thinks(url, model):
    shown = httpx.post(f"{url}/api/show", json={"model": model}, trust_env=False).raise_for_status()
    return "thinking" in shown.json()["capabilities"]


def main():
    parser = argparse.ArgumentParser(prog="python -m real", description=__doc__)
    parser.add_argument("ggufs", nargs="*", type=Path, help="by default, all in the folder RAWGATE_TEST_GGUFS")
    parser.add_argument("--servers", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--logs", type=Path, default=Path("build/recorded"), help="where the audit logs go")
    args = parser.parse_args()
    args.logs = args.logs.absolute()
    args.logs.mkdir(parents=True, exist_ok=True)
    if not args.ggufs and "RAWGATE_TEST_GGUFS" not in os.environ:
        parser.error("name GGUF files, or their folder in RAWGATE_TEST_GGUFS")
    ggufs = args.ggufs or sorted(Path(os.environ["RAWGATE_TEST_GGUFS"]).glob("*.gguf"))
    ggufs = [gguf.absolute() for gguf in ggufs if not gguf.name.startswith("mmproj")]
    print(f"| Model | Server | Seeds | {' | '.join(args.scenarios)} |\n|---|---|{'--:|' * (len(args.scenarios) + 1)}")
    faults = [fault for gguf in ggufs for kind in args.servers for fault in record(kind, gguf, args)]
    if faults:
        sys.exit("These replies hold markup, an invented turn, or nothing:\n" + "\n".join(map(json.dumps, faults)))


main()
