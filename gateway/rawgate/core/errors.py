"""Failures. Clients retry a 5xx, so what a retry cannot fix is a 4xx."""

from typing import ClassVar


class ConfigError(Exception):
    """A config file, family spec, template or suite that cannot be used. The message names the file and the key."""


class GatewayError(Exception):
    """Ends a request. The message names the cause, the evidence and the remedy."""

    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal_error"
    headers: ClassVar[tuple[tuple[str, str], ...]] = ()

    def __init__(self, message: str, param: str | None = None, *, public: str = "") -> None:
        super().__init__(message)
        self.message, self.param = message, param
        self.public = public or message  # for the log, where no part of a prompt or an output may go


class InvalidRequest(GatewayError):
    status, code = 400, "invalid_request"


class ContextLengthExceeded(GatewayError):
    status, code = 400, "context_length_exceeded"

    def __init__(self, window: int, tokens: int | None, remedy: str = "") -> None:
        # LiteLLM, deepagents and pydantic-ai recognise an overflow by these words, not by the code.
        size = f"more than {window}" if tokens is None else str(tokens)
        while tokens and "429" in size:  # smolagents takes these digits for a rate limit, and waits a minute
            tokens -= 1
            size = f"more than {tokens}"
        super().__init__(
            f"This model's maximum context length is {window} tokens. "
            f"The prompt is too long: {size} tokens, which exceeds the context window. {remedy}".rstrip(),
            "messages",
        )
        self.window = window


class InvalidApiKey(GatewayError):
    status, code = 401, "invalid_api_key"


class Forbidden(GatewayError):
    status, code = 403, "forbidden"


class ModelNotFound(GatewayError):
    status, code = 404, "model_not_found"


class NothingWaits(GatewayError):
    status, code = 404, "approval_not_found"


class NotInAuditLog(GatewayError):
    status, code = 404, "not_in_audit_log"


class RequestTimeout(GatewayError):
    status, code = 408, "request_timeout"
    headers = (("connection", "close"),)


class RequestTooLarge(GatewayError):
    status, code = 413, "request_too_large"


class ContextLost(GatewayError):
    status, code = 422, "context_lost"


class InvalidToolCall(GatewayError):
    status, code = 422, "invalid_tool_call"


class InvalidOutput(GatewayError):
    status, code = 422, "invalid_output"


class RepetitionLoop(GatewayError):
    status, code = 422, "repetition_loop"


class ToolLoop(GatewayError):
    status, code = 422, "tool_loop"


class CallMissing(GatewayError):
    status, code = 422, "call_missing"


class CallOutOfOrder(GatewayError):
    status, code = 422, "call_out_of_order"


class CallRefused(GatewayError):
    status, code = 422, "call_refused"


class CallDenied(GatewayError):
    status, code = 422, "call_denied"


class UnsupportedAnswer(GatewayError):
    status, code = 422, "unsupported_answer"


class DeadlineExceeded(GatewayError):
    status, code = 422, "deadline_exceeded"


class BackendSilent(DeadlineExceeded):
    """The backend took the request and then sent nothing, so another may do better."""


class Overloaded(GatewayError):
    status, code = 429, "overloaded"
    headers = (("retry-after", "5"),)


class BackendError(GatewayError):
    status, code = 502, "backend_error"


class BackendRefused(BackendError):
    """The backend refused the request for good, so a retry would be in vain."""

    status = 424


class BackendUnavailable(GatewayError):
    status, code = 503, "backend_unavailable"


class Interrupted(GatewayError):
    """Something on the gateway's own machine ended the request, so a retry may well succeed."""

    status, code = 503, "interrupted"
    headers = (("retry-after", "1"),)
