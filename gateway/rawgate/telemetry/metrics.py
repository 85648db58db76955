"""The Prometheus series. Every label's value is a name from the config or a backend, or a word from a closed set."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Generic, TypeVar, get_args

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric
from prometheus_client.registry import Collector

from rawgate.core.record import CallOutcome, Cause, Guard, Mending, Notice
from rawgate.telemetry.summary import Summary

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640)
_DELTAS = (-256, -16, -1, 0, 1, 4, 16, 64, 256, 1024, 4096, 16384, 65536)
_SHARES = (0.1, 0.25, 0.5, 0.75, 0.8, 0.9, 0.95, 1)
_MODELS_IN_FULL = 50  # each has over a hundred series
_REFUSALS = ("invalid_api_key", "forbidden")
_ALERTED: dict[str, tuple[str, tuple[str, ...]]] = {  # the label and words of the series that alerts watch
    "rawgate_context_loss": ("cause", get_args(Cause)),
    "rawgate_tool_calls": ("outcome", ("invalid", "passed_invalid")),
    "rawgate_guard_trips": ("guard", ("repetition", "tool_loop")),
}
_Metric = TypeVar("_Metric", Counter, Gauge, Histogram)

# They would double the size of a scrape, and Prometheus makes no use of them.
prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]


class _Children(dict[str | tuple[str, ...], _Metric], Generic[_Metric]):
    """A metric's series by label values. Looking one up creates it, and is much quicker than `labels`."""

    def __init__(self, metric: _Metric) -> None:
        self._metric: _Metric = metric

    def __missing__(self, key: str | tuple[str, ...]) -> _Metric:
        child = self[key] = self._metric.labels(key) if isinstance(key, str) else self._metric.labels(*key)
        return child


class _WithZeros(Collector):
    """Adds a few series at zero for each of many models. They exist only during a scrape, and so take no memory."""

    def __init__(self, registry: CollectorRegistry, models: list[str]) -> None:
        self._registry = registry
        self._models = models

    def collect(self) -> Iterator[Metric]:
        for family in self._registry.collect():
            if family.name in _ALERTED:
                label, words = _ALERTED[family.name]
                counted = {(sample.labels["model"], sample.labels[label]) for sample in family.samples}
                for model, word in product(self._models, words):
                    if (model, word) not in counted:
                        family.add_sample(f"{family.name}_total", {"model": model, label: word}, 0)
            yield family


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        counter, histogram = self._counter, self._histogram
        self._requests = counter("requests", "Requests that have ended.", "protocol", "outcome")
        self._expected = counter("prompt_tokens_expected", "Prompt tokens by our count, where both counts are known.")
        self._reported = counter("prompt_tokens_reported", "The same prompts' tokens by the backend's count.")
        self._unverified = counter("prompt_unverified", "Requests for which the backend gave no usable count.")
        self._cached = counter("prompt_tokens_cached", "Prompt tokens that the backend says it had cached.")
        self._breaks = counter("prefix_breaks", "Prompts that did not begin with their conversation's last one.")
        self._reread = counter("prompt_tokens_reread", "Prompt tokens that were read again after such a break.")
        self._read_ahead = counter("prompt_tokens_read_ahead", "Prompt tokens that were read while nobody waited.")
        self._output = counter("output_tokens", "Tokens generated, with reasoning and mending.")
        self._losses = counter("context_loss", "Requests that lost context.", "cause")
        self._calls = counter("tool_calls", "Tool calls that models wrote.", "outcome")
        self._trips = counter("guard_trips", "Requests in which a guard acted.", "guard")
        self._recoveries = counter("parser_recoveries", "Near misses that the parser put right.", "recovery")
        self._mending = counter("mending", "Steps taken to mend a call or an answer.", "step")
        self._notices = counter("notices", "Requests in which something was changed or left out.", "notice")
        self._delta = histogram("prompt_token_delta", "Expected less reported prompt tokens.", _DELTAS)
        self._window_use = histogram("window_use_ratio", "The share of the window that a prompt takes.", _SHARES)
        self._first_token = histogram("time_to_first_token_seconds", "Time to the backend's first token.", _SECONDS)
        self._duration = histogram("request_duration_seconds", "Time to the end of a request.", _SECONDS)
        self.in_flight = _Children(self._gauge("requests_in_flight", "Requests being answered.", "model"))
        self._backend_up = self._gauge("backend_up", "Whether a backend answered during this scrape.", "backend")
        self._gauge("start_time_seconds", "When the counters started from zero.").set_to_current_time()
        self.dropped = Counter(
            "rawgate_log_entries_dropped", "Log entries that could not be written.", ["log"], registry=self.registry
        )
        self._key_requests = counter("key_requests", "Requests that have ended, by API key.", "key")
        self._key_tokens = counter("key_tokens", "Tokens by API key.", "key", "kind")
        self._refused = self._plain_counter("keys_refused", "Requests refused for their key.", "reason", _REFUSALS)
        self._reloads = self._plain_counter("config_reloads", "Reloads of the config.", "outcome", ("ok", "failed"))
        self._stale = self._gauge("config_stale", "Whether the last reload failed, so that an older config is in use.")
        self._models: set[str] = set()

    def expect(self, models: Iterable[str]) -> None:
        """Creates the first models' series at zero, since Prometheus sees no increase in a series' first value."""
        for model in models:
            if len(self._models) >= _MODELS_IN_FULL:
                return
            if model in self._models:
                continue
            self._models.add(model)
            for plain in (self._expected, self._reported, self._unverified, self._cached, self._output):
                plain[model]
            self._breaks[model]
            self._reread[model]
            self._read_ahead[model]
            for histogram in (self._delta, self._window_use, self._first_token, self._duration):
                histogram[model]
            self.in_flight[model]
            for counter, words in (
                (self._losses, get_args(Cause)),
                (self._calls, get_args(CallOutcome)),
                (self._trips, get_args(Guard)),
                (self._mending, get_args(Mending)),
                (self._notices, get_args(Notice)),
            ):
                for word in words:
                    counter[model, word]

    def observe(self, summary: Summary) -> None:
        model = summary.model
        self._requests[model, summary.protocol, summary.outcome].inc()
        self.note_refusal(summary.outcome)
        if not model:
            return
        if summary.key:
            self._observe_key(summary)
        if model not in self._models:
            self.expect([model])
        for counter, words in (
            (self._losses, summary.losses),
            (self._calls, summary.calls),
            (self._trips, summary.guards),
            (self._recoveries, summary.recoveries),
            (self._mending, summary.mending),
            (self._notices, summary.notices),
        ):
            for word in words:
                counter[model, word].inc()
        self._duration[model].observe(summary.seconds)
        if summary.first_token_seconds is not None:
            self._first_token[model].observe(summary.first_token_seconds)
        self._observe_tokens(summary)

    def note_read_ahead(self, model: str, tokens: int) -> None:
        self._read_ahead[model].inc(tokens)

    def note_refusal(self, code: str) -> None:
        if code in _REFUSALS:
            self._refused.labels(code).inc()

    def note_reload(self, *, failed: bool) -> None:
        self._reloads.labels("failed" if failed else "ok").inc()
        self._stale.set(failed)

    def set_backends(self, up: Mapping[str, bool]) -> None:
        self._backend_up.clear()  # a reload may have removed one
        for name, is_up in up.items():
            self._backend_up.labels(name).set(is_up)

    def exposition(self, models: Iterable[str] = ()) -> bytes:
        """Of all series. Those of these models that have none yet get the zeros that alerts start from."""
        further = [model for model in models if model not in self._models]
        return prometheus_client.generate_latest(_WithZeros(self.registry, further))

    def _observe_key(self, summary: Summary) -> None:
        self._key_requests[summary.model, summary.key].inc()
        if summary.generations or summary.reported_tokens:
            prompt_tokens = summary.reported_tokens or summary.expected_tokens or 0
            self._key_tokens[summary.model, summary.key, "prompt"].inc(prompt_tokens)
            self._key_tokens[summary.model, summary.key, "cached"].inc(summary.cached_tokens)
            self._key_tokens[summary.model, summary.key, "output"].inc(summary.output_tokens)

    def _observe_tokens(self, summary: Summary) -> None:
        model, expected, reported = summary.model, summary.expected_tokens, summary.reported_tokens
        if expected is not None and reported is not None:
            self._expected[model].inc(expected)
            self._reported[model].inc(reported)
            self._delta[model].observe(expected - reported)
        window = summary.max_window or summary.window
        if window and (tokens := expected or reported):
            self._window_use[model].observe(tokens / window)
        if summary.unverified:
            self._unverified[model].inc()
        if summary.cached_tokens:
            self._cached[model].inc(summary.cached_tokens)
        if summary.prefix_break:
            self._breaks[model].inc()
            self._reread[model].inc(summary.prefix_break.reread_tokens)
        self._output[model].inc(summary.output_tokens)

    def _counter(self, name: str, meaning: str, *labels: str) -> _Children[Counter]:
        return _Children(Counter(f"rawgate_{name}", meaning, ["model", *labels], registry=self.registry))

    def _plain_counter(self, name: str, meaning: str, label: str, words: Iterable[str]) -> Counter:
        counter = Counter(f"rawgate_{name}", meaning, [label], registry=self.registry)
        for word in words:
            counter.labels(word)
        return counter

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...]) -> _Children[Histogram]:
        return _Children(Histogram(f"rawgate_{name}", meaning, ["model"], buckets=buckets, registry=self.registry))

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"rawgate_{name}", meaning, labels, registry=self.registry)
