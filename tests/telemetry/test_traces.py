"""Spans, at a receiver that decodes OTLP over HTTP with OpenTelemetry's own protobuf types."""

import json
import threading
from contextlib import contextmanager

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from monitoring.programs import eventually, free_address
from rawgate.core.record import Capture, Record
from rawgate.telemetry.summary import summarise
from rawgate.telemetry.traces import Traces
from support.backend import listening
from support.chat import ASK, TRACK, hermes, step, tool

TRACE = "0af7651916cd43dd8448eb211c80319c"
PARENT = "b7ad6b7169203331"
BROKEN = hermes(arguments={"code": "P-7", "days": "private"})


class Receiver:
    def __init__(self):
        self.spans = []
        self.bodies = []
        self.headers = []
        self.entered = threading.Event()
        self.may_answer = threading.Event()
        self.may_answer.set()

    def application(self):
        app = web.Application()
        app.router.add_post("/v1/traces", self._export)
        return app

    async def _export(self, request):
        body = await request.read()
        self.entered.set()
        self.may_answer.wait(30)
        self.bodies.append(body)
        self.headers.append(request.headers)
        [source] = ExportTraceServiceRequest.FromString(body).resource_spans
        self.resource = attributes(source.resource)
        self.spans += source.scope_spans[0].spans
        return web.Response(content_type="application/x-protobuf")

    def received(self, count):
        eventually(lambda: len(self.spans) >= count, f"{count} spans")
        return self.spans


def attributes(holder):
    def plain(value):
        inner = getattr(value, value.WhichOneof("value"))
        return list(map(plain, inner.values)) if value.HasField("array_value") else inner

    return {pair.key: plain(pair.value) for pair in holder.attributes}


@pytest.fixture
def receiver():
    with listening(Receiver()) as listener:
        yield listener


def test_a_mended_call_is_a_span_with_one_child_for_each_generation_in_the_callers_trace(start, receiver, stream):
    gateway = start(config={"traces": {"endpoint": receiver.url, "headers": {"x-team": "rag\n"}}})
    gateway.headers.update({"traceparent": f"00-{TRACE}-{PARENT}-01", "x-session-id": "run-7"})
    gateway.backend.play(BROKEN, hermes())
    answer = gateway.chat(tools=[tool()], temperature=0.5, stream=stream, stream_options={"include_usage": True})
    assert answer.calls == [TRACK]
    root, first, retry = receiver.received(3)
    assert (root.name, root.kind, root.parent_span_id.hex()) == ("chat m", Span.SPAN_KIND_SERVER, PARENT)
    assert {span.trace_id.hex() for span in receiver.spans} == {TRACE}
    assert first.parent_span_id == retry.parent_span_id == root.span_id
    assert root.start_time_unix_nano < first.start_time_unix_nano < retry.start_time_unix_nano < root.end_time_unix_nano
    assert [attributes(span)["rawgate.purpose"] for span in (first, retry)] == ["first", "retry"]
    wanted = {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": "run-7",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.request.stream": stream,
        "gen_ai.response.finish_reasons": ["tool_calls"],
        "gen_ai.usage.input_tokens": answer.usage["prompt_tokens"],
        "gen_ai.usage.output_tokens": answer.usage["completion_tokens"],
        "rawgate.request_id": answer.headers["x-request-id"],
        "rawgate.calls": ["retried"],
    }
    assert attributes(root).items() >= wanted.items()
    assert (receiver.resource["service.name"], receiver.headers[0]["x-team"]) == ("rawgate", "rag")


def test_a_failure_is_marked_and_no_private_text_is_sent(start, receiver):
    gateway = start(config={"traces": f"{receiver.url}/v1/traces", "capture": True})
    gateway.backend.play(BROKEN)
    assert gateway.chat(tools=[tool()]).status == 422
    root = receiver.received(2)[0]
    assert (root.status.code, attributes(root)["error.type"]) == (Status.STATUS_CODE_ERROR, "invalid_tool_call")
    assert [word for word in (b"private", b"P-7", b"Finds it") if word in b"".join(receiver.bodies)] == []


def test_content_is_sent_where_the_config_asks_for_it(start, receiver):
    gateway = start(config={"traces": {"endpoint": receiver.url, "content": True}})
    gateway.backend.play(hermes(arguments={"code": "P-8", "days": 2**70}))
    gateway.chat([*ASK, *step("Near.")], tools=[tool()])
    root, generation = map(attributes, receiver.received(2))
    assert [message["parts"] for message in json.loads(root["gen_ai.input.messages"])] == [
        [{"type": "text", "content": "Where is parcel P-7?"}],
        [{"type": "tool_call", "id": "c1", "name": "track", "arguments": {"code": "P-7"}}],
        [{"type": "tool_call_response", "id": "c1", "response": "Near."}],
    ]
    assert json.loads(root["gen_ai.output.messages"])[0]["parts"][0]["arguments"] == {"code": "P-8", "days": 2**70}
    assert json.loads(generation["gen_ai.input.messages"])[0]["parts"][0]["content"] == gateway.backend.prompts[0]


def test_a_trace_that_is_not_sampled_gets_no_span_and_an_id_of_zeros_gets_a_new_trace(start, receiver):
    gateway = start(config={"traces": receiver.url})
    for traceparent in (f"00-{TRACE}-{PARENT}-00", f"00-{'0' * 32}-{PARENT}-01"):
        gateway.headers["traceparent"] = traceparent
        gateway.chat()
    root, _ = receiver.received(2)
    assert root.trace_id.hex() not in (TRACE, "0" * 32)
    assert root.parent_span_id == b""


def test_another_services_key_in_the_environment_is_not_sent(start, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-vendor-key=secret")
    start(config={"traces": receiver.url}).chat()
    receiver.received(2)
    assert "x-vendor-key" not in receiver.headers[0]


def test_spans_that_no_collector_takes_are_counted(start):
    gateway = start(config={"traces": free_address()})
    assert [gateway.chat().text for _ in range(3)] == ["Done."] * 3
    eventually(lambda: 'dropped_total{log="trace"} 3.0' in gateway.get("/metrics").text, "the count")


@contextmanager
def exporting(receiver):
    traces = Traces(lambda: None, url=f"{receiver.url}/v1/traces", headers={}, service="s", content=False)
    record = Record("chat", outcome="ok")
    yield lambda: traces.add(summarise(record), Capture())
    traces.close()


def test_a_collector_that_hangs_holds_up_neither_requests_nor_closing_and_then_gets_one_batch(receiver):
    receiver.may_answer.clear()
    with exporting(receiver) as end_request:
        end_request()
        assert receiver.entered.wait(30)
        for _ in range(50):
            end_request()
    assert receiver.spans == []
    receiver.may_answer.set()
    receiver.received(51)
    assert len(receiver.bodies) == 2
