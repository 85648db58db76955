"""`rawgate eval --fit` from its options to its exit status."""

from pathlib import Path

import yaml
from rich.console import Console

from rawgate.commands.evaluation import results
from rawgate.commands.evaluation.display import finding
from rawgate.commands.evaluation.endpoint import Endpoint, Refused, Unavailable
from rawgate.commands.evaluation.fitting import Abilities, Fitted, Fitter, halves
from rawgate.commands.evaluation.results import Key
from rawgate.commands.evaluation.run import Plan, run
from rawgate.commands.evaluation.trial import Transcript
from rawgate.core.errors import ConfigError

_PROBE = {
    "messages": [{"role": "user", "content": "Hi"}],
    "tools": [{"type": "function", "function": {"name": "greet"}}],
    "max_tokens": 2,
    "rawgate": {"min_call_probability": 0},
}


def fit(plan: Plan, endpoint: Endpoint, saved: Path, fresh: bool) -> int:
    log = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    [target] = plan.targets
    halves(plan.tasks)  # a suite that is too small is refused before a model is loaded
    if fresh and (old := results.set_aside(saved)):
        log.print(f"The earlier results are now in {old}.")
    with results.appending(saved) as store:

        def run_step(step: Plan, title: str) -> dict[Key, Transcript]:
            log.print(f"Running {len(step.tasks)} tasks: {title}")
            stopped = run(step, {target.url: endpoint}, store, log, strictly=False)
            if stopped:
                raise Unavailable(stopped[target])
            return store.saved

        try:
            fitted = Fitter(plan, _abilities(endpoint, target.model, log), run_step).fit()
        except Unavailable as error:
            log.print(f"rawgate: {error}\nThe same command resumes.")
            return 2
        except KeyboardInterrupt:
            log.print(f"Stopped. The trials so far are in {saved}; the same command resumes.")
            return 130
    print(_conclusion(fitted, target.model))
    return 0


def _abilities(endpoint: Endpoint, model: str, log: Console) -> Abilities:
    endpoint.check(model)
    if not endpoint.is_rawgate(model):
        raise ConfigError(f"--fit tries rawgate's own settings, and {endpoint.url} is no rawgate. Check --url.")
    thinks = "thinking" in endpoint.capabilities(model)
    try:
        endpoint.chat(_PROBE | {"model": model})
    except Refused as refusal:
        if "min_call_probability" in str(refusal):
            log.print(f"No threshold is tried. {refusal}")
            return Abilities(thinks, has_logprobs=False)
    return Abilities(thinks, has_logprobs=True)


def _conclusion(fitted: Fitted, model: str) -> str:
    lines = ["Tasks gained on the half from which settings are chosen:"]
    lines += [f"  {gain:+5.1f}  {name}" for name, gain in fitted.tried]
    comparison = fitted.comparison
    if comparison is None:
        return "\n".join([*lines, "", "Nothing helped. Keep the config as it is."])
    lines += ["", "On the half that was kept back:", f"  {comparison.verdict}: {finding(comparison)}", ""]
    config = fitted.settings.config()
    if comparison.verdict != "better":
        return "\n".join([*lines, f"Nothing helped beyond chance. What was tried there: {', '.join(config)}."])
    written = yaml.safe_dump({"models": {model: config}}, sort_keys=False, allow_unicode=True, width=1000)
    return "\n".join([*lines, "Add this to the config:", "", written.rstrip()])
