"""`rawgate launch` from top to bottom."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import typer

from rawgate.commands.launch import foreground, script
from rawgate.commands.launch.agent import Agent, Setup, set_up
from rawgate.commands.launch.choice import PROFILE, Model, choose
from rawgate.commands.launch.gateway import Gateway, is_running, start
from rawgate.commands.launch.reaper import Reaper
from rawgate.commands.launch.secrets import secrets_of
from rawgate.config import Config, load
from rawgate.config.keys import NamedKey
from rawgate.config.rules import rules_digest
from rawgate.core.addresses import base_url, host_and_port, is_loopback
from rawgate.core.errors import ConfigError

_NO_KEY = "unused"  # agents refuse to start without one


@dataclass(frozen=True, slots=True)
class Options:
    model: str | None
    url: str | None
    key: str | None
    config: Path | None
    backend: str | None
    log: Path | None


@dataclass(frozen=True, slots=True)
class _Session:
    reaper: Reaper
    folder: Path
    gateway: Gateway
    usual_url: str  # where a gateway is found after this command has ended
    remark: str


def launch(agent: Agent, options: Options, arguments: Sequence[str]) -> int:
    """Gives the agent's exit status."""
    if sys.platform == "win32":
        raise ConfigError("`rawgate launch` runs on Linux and macOS. On Windows, use it inside WSL.")
    if not shutil.which(agent.program):
        raise ConfigError(f"{agent.title} was not found: no `{agent.program}` is on PATH. Install it: {agent.install}")
    for path in filter(os.path.exists, agent.hides):
        raise ConfigError(
            f"{path} holds this machine's policy for {agent.title}, which rawgate's settings would replace. "
            "Add what --print shows to your own settings instead."
        )
    config = load(options.config, backend=options.backend)
    secrets = secrets_of(config, options.config)
    with _session(options, config) as session:
        gateway = session.gateway
        secrets.check_arguments(arguments, gateway.key)
        model = choose(gateway, agent, options.model)
        setup = set_up(agent, _values(model, gateway.url, gateway.key, str(session.folder)))
        for name, content in setup.files.items():
            (session.folder / name).write_text(content, encoding="utf-8")
        typer.echo(f"{agent.title} on {model.name}, with a window of {model.window:,} tokens.", err=True)
        typer.echo(session.remark, err=True)
        hidden = secrets.hidden_variables()
        if hidden:
            typer.echo(f"These variables belong to the config, so the agent lacks them: {', '.join(hidden)}.", err=True)
        environment = _environment(setup, gateway.url, hidden)
        try:
            return foreground.run(session.reaper, [*setup.command, *arguments], environment)
        except OSError as error:
            raise ConfigError(
                f"`{agent.program}` cannot be run: {error.strerror}. Install it: {agent.install}"
            ) from None


def settings(agent: Agent, options: Options, arguments: Sequence[str]) -> str:
    config = load(options.config, backend=options.backend)
    secrets = secrets_of(config, options.config)
    with _session(options, config) as session:
        secrets.check_arguments(arguments, session.gateway.key)
        model = choose(session.gateway, agent, options.model)
    setup = set_up(agent, _values(model, session.usual_url, script.KEY, script.FOLDER))
    remark = f"Starts {agent.title} for the gateway at {session.usual_url}, which must be running: `rawgate serve`."
    return script.write(setup, arguments, remark, secrets.hidden_variables())


@contextmanager
def _session(options: Options, config: Config) -> Iterator[_Session]:
    usual_url, key = _address(options, config)
    folder = Path(tempfile.mkdtemp(prefix="rawgate-launch-"))
    reaper = Reaper(folder)
    try:
        with httpx.Client(trust_env=not _is_local(usual_url) and bool(options.url)) as client:
            if options.url or (not options.backend and is_running(client, usual_url)):
                url = usual_url
                if not options.url:
                    _require_rules(Gateway(client, url, key), config, options.config)
                remark = f"Using the gateway that runs at {url}, with the config that it was started with."
            else:
                log = options.log or folder / "gateway.log"
                url = start(reaper, _serve_flags(options), log)
                remark = f"Started a gateway for this run. Its status page is {url}, and its log {log}."
            yield _Session(reaper, folder, Gateway(client, url, key), usual_url, remark)
    finally:
        reaper.finish()


def _require_rules(gateway: Gateway, config: Config, path: Path | None) -> None:
    """A gateway that was found running may have another config, under which the agent would be free of this one's."""
    wanted = rules_digest(config)
    if wanted and gateway.rules() != wanted:
        raise ConfigError(
            f"The gateway that runs at {gateway.url} does not have the rules of {path}. Reload it with that file, "
            "give the file another `listen`, or use it as it is with --url."
        )


def _address(options: Options, config: Config) -> tuple[str, str]:
    """Where to look for a gateway, and its key."""
    key = (options.key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("RAWGATE_API_KEY holds a character that cannot be sent in a header.")
    if options.url and options.backend:
        raise ConfigError("--url names a running gateway, and --backend starts a new one. Give one of the two.")
    if options.url:
        try:
            return base_url(options.url), key or _NO_KEY
        except ValueError as error:
            raise ConfigError(f"--url: {error}.") from None
    host, port = host_and_port(config.listen)
    if ":" in host:
        host = f"[{host}]"
    return base_url(f"{host}:{port}"), _agents_key(config, key)


def _agents_key(config: Config, given: str) -> str:
    """The given key, else a client's, else a plain one. An operator's is the last resort, even if it was given."""
    named = [key for key in config.api_keys if isinstance(key, NamedKey)]
    clients = [key.key for key in named if key.role == "client"]
    operators = [key.key for key in named if key.role == "operator"]
    plain = [key for key in config.api_keys if isinstance(key, str)]
    if given and given not in operators:
        return given
    return next(filter(None, [*clients, *plain, given, *operators]), _NO_KEY)


def _serve_flags(options: Options) -> list[str]:
    given = {"config": options.config, "backend": options.backend}
    return [f"--{name}={value}" for name, value in given.items() if value]


def _values(model: Model, url: str, key: str, folder: str) -> dict[str, Any]:
    """What an agent's file may name."""
    assert model.window
    inputs = ["text"]
    if "vision" in model.capabilities:
        inputs.append("image")
    return {
        "url": url,
        "key": key,
        "folder": folder,
        "model": model.name + PROFILE,
        "window": model.window,
        "reply": model.window // 4,  # opencode keeps this much of the window free, and compacts the sooner for it
        "inputs": inputs,
        "thinks": "thinking" in model.capabilities,
    }


def _environment(setup: Setup, url: str, hidden: Sequence[str]) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    if _is_local(url):  # a proxy cannot reach this machine's loopback, and must not see the prompts
        exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
        if exempt != "*":
            hosts = ",".join(filter(None, [exempt, urlsplit(url).hostname]))
            environment.update(no_proxy=hosts, NO_PROXY=hosts)
    return environment | setup.environment


def _is_local(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")
