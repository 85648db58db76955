"""Compares five ways to call tools with one model on 50 BFCL questions. A run that was stopped resumes."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import bfcl_card
import bfcl_suite
import httpx
import msgspec
from repairs import repairs

from rawgate.commands.demo import programs, servers, weights
from rawgate.commands.demo.cache import cache_folder
from rawgate.commands.demo.ports import free_port
from rawgate.commands.evaluation import results
from rawgate.commands.evaluation.endpoint import Endpoint
from rawgate.commands.evaluation.judge import judge
from rawgate.commands.evaluation.trial import attempt
from rawgate.suites.task import Task

MODEL = "smollm2-1.7b"
WINDOW = 4096
PATIENCE_SECONDS = 1800
TRL = "1.20.0"
ARMS = {
    "ollama": "Ollama's `/v1`",
    "own-template": "llama-server, the model's own template",
    "qwen-template": "llama-server, a Qwen2.5 template",
    "raw": "The model card's prompt, sent raw",
    "rawgate": "rawgate on llama-server",
}


def llama_server(args: argparse.Namespace, *flags: str) -> AbstractContextManager[str]:
    usual = f"--alias {MODEL} --ctx-size {WINDOW} --parallel 1 --threads {args.threads} --jinja --no-webui".split()
    program = args.program or programs.llama_server()
    return servers.llama_server(program, weights.gguf(bfcl_card.WEIGHTS), [*usual, *flags])


@contextmanager
def raw_and_rawgate(args: argparse.Namespace) -> Iterator[dict[str, str]]:
    """Their prompts are nearly the same, so on one server the second finds its prompt in the cache."""
    with llama_server(args) as backend, bfcl_card.serving(backend) as raw:
        url = f"http://127.0.0.1:{free_port()}"
        config = {
            "listen": url,
            "audit_log": "audit.jsonl",
            "backends": {"local": {"kind": "llama-server", "url": backend}},
            "defaults": {"timeout_seconds": PATIENCE_SECONDS, "stall_seconds": PATIENCE_SECONDS},
        }
        (path := args.folder / "gateway.yaml").write_text(json.dumps(config))
        with servers.supervised([sys.executable, "-m", "rawgate", "serve", "--config", str(path)], f"{url}/ready", {}):
            yield {"raw": raw, "rawgate": url}


@contextmanager
def qwen_template(args: argparse.Namespace) -> Iterator[dict[str, str]]:
    with bfcl_suite.wheel("trl", TRL) as trl:
        (path := args.folder / "qwen2_5.jinja").write_bytes(trl.read("trl/chat_templates/qwen2_5.jinja"))
    with llama_server(args, "--chat-template-file", str(path)) as url:
        yield {"qwen-template": url}


@contextmanager
def own_template(args: argparse.Namespace) -> Iterator[dict[str, str]]:
    with llama_server(args) as url:
        yield {"own-template": url}


@contextmanager
def ollama(args: argparse.Namespace) -> Iterator[dict[str, str]]:
    """The model as Ollama imports it. Threads can only be set in a derived model, which goes in a linked store."""
    imported = weights.store(bfcl_card.WEIGHTS)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as store:
        shutil.copytree(imported / "blobs", Path(store, "blobs"), copy_function=os.link)
        shutil.copytree(imported / "manifests", Path(store, "manifests"))
        with servers.ollama(programs.ollama(), Path(store)) as url:
            parameters = {"num_thread": args.threads, "num_ctx": WINDOW}
            derived = {"model": MODEL, "from": bfcl_card.WEIGHTS.name, "parameters": parameters, "stream": False}
            httpx.post(f"{url}/api/create", json=derived, timeout=PATIENCE_SECONDS, trust_env=False).raise_for_status()
            yield {"ollama": url}


STAGES = {
    raw_and_rawgate: ("raw", "rawgate"),
    ollama: ("ollama",),
    qwen_template: ("qwen-template",),
    own_template: ("own-template",),
}


def key(arm: str, task: Task) -> results.Key:
    return results.Key(arm, MODEL, task.id, task.digest, 1)


def run(tasks: list[Task], args: argparse.Namespace) -> None:
    with results.appending(args.folder / "results.jsonl") as store:
        for stage, arms in STAGES.items():
            chosen = [arm for arm in arms if arm in args.arms]
            todo = [(task, arm) for task in tasks for arm in chosen if key(arm, task) not in store.saved]
            if todo:
                with stage(args) as urls:
                    for task, arm in todo:
                        ask(task, arm, urls, store)


def ask(task: Task, arm: str, urls: Mapping[str, str], store: results.Results) -> None:
    with closing(Endpoint(urls[arm], timeout=PATIENCE_SECONDS)) as endpoint:
        store.add(key(arm, task), transcript := attempt(task, MODEL, endpoint))
    outcome = judge(task, transcript).failure or "ok"
    print(f"{arm} {task.id} {transcript.seconds:.0f}s {outcome[:200]}", file=sys.stderr, flush=True)


def table(tasks: list[Task], folder: Path) -> str:
    saved = results.read(folder / "results.jsonl")
    passed = {
        arm: {task.id: not judge(task, saved[key(arm, task)]).failure for task in tasks if key(arm, task) in saved}
        for arm in ARMS
    }
    kinds = [[task.id for task in tasks if kind in task.tags] for kind in bfcl_suite.COUNTS]
    rows = [["Arm", *map(str.title, bfcl_suite.COUNTS), "All", "Errors", "Only this arm", "Only rawgate"]]
    rows.append(["---"] * len(rows[0]))
    for arm, label in ARMS.items():
        own, ours = passed[arm], passed["rawgate"]
        groups = [[own[name] for name in names if name in own] for names in [*kinds, own]]
        errors = sum(bool(saved[key(arm, task)].error) for task in tasks if task.id in own)
        leads = [own[name] - ours[name] for name in own if name in ours]
        paired = ["", ""] if arm == "rawgate" else [str(leads.count(1)), str(leads.count(-1))]
        rows.append([label, *(f"{sum(group)}/{len(group)}" for group in groups), str(errors), *paired])
    left = len(tasks) * len(ARMS) - sum(map(len, passed.values()))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + f"\n\nUnfinished: {left} answers to go." * bool(left)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["run", "table", "suite"], help="`suite` prints JSONL for `rawgate eval`")
    parser.add_argument("--folder", type=Path, default=cache_folder() / "bfcl", help="where the results go")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--program", type=Path, help="a llama-server other than the demo's")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--odd", action="store_true", help="the odd-numbered questions, which are kept for checking")
    parser.add_argument("--every", action="store_true", help="every question of that half, not 50")
    parser.add_argument("--only", nargs="+", metavar="ID", help="just these questions")
    args = parser.parse_args()
    args.folder = args.folder.absolute()
    rows = [row for row in bfcl_suite.tasks(args.odd, args.every) if not args.only or row["id"] in args.only]
    if args.action == "suite":
        print("\n".join(map(json.dumps, rows)))
        return
    tasks = msgspec.convert(rows, list[Task])
    if args.action == "run":
        run(tasks, args)
    print(table(tasks, args.folder))
    audit_log = args.folder / "audit.jsonl"
    if audit_log.exists():
        print(f"\n{repairs(audit_log)}")


if __name__ == "__main__":
    main()
