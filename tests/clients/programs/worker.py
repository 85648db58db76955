"""Runs one client function for each line of input. It stays alive because the SDKs take seconds to import."""

import asyncio
import importlib
import inspect
import json
import os
import sys
import traceback

import parcels


def run(loop, job):
    os.environ.update(job["environment"])
    parcels.RUNS.clear()
    module, name = job["function"].split(".")
    value = getattr(importlib.import_module(module), name)(**job["arguments"])
    return {"value": loop.run_until_complete(value) if inspect.isawaitable(value) else value, "runs": parcels.RUNS}


def main():
    replies, sys.stdout = sys.stdout, sys.stderr
    loop = asyncio.new_event_loop()
    for line in sys.stdin:
        try:
            reply = json.dumps(run(loop, json.loads(line)))
        except Exception:
            reply = json.dumps({"error": traceback.format_exc()})
        print(reply, file=replies, flush=True)


main()
