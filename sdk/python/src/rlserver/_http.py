"""What to do with an HTTP request, for the ASGI and WSGI middleware alike."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from ._decision import NEVER
from ._errors import SubjectTooLongError
from ._limiter import AsyncLimiter

FINGERPRINT_PREFIX = "sha256:"
# Visitors with no address, as on a Unix socket, share one limit.
UNKNOWN_ADDRESS = "unknown"

Headers = list[tuple[str, str]]


class Admission(NamedTuple):
    """The request goes on to the app, whose response gets these headers."""

    headers: Headers


class Refusal(NamedTuple):
    """The response to send in place of the app's."""

    status: HTTPStatus
    headers: Headers
    body: bytes


async def screen(limiter: AsyncLimiter, policy: str, subject: str | None, address: str | None) -> Admission | Refusal:
    """Charge a request. A mistake or a wrong login is raised, for the framework to log and answer with a 500."""
    if subject and subject.startswith(FINGERPRINT_PREFIX):
        subject = "\0" + subject  # Or else knowing a key's fingerprint would be enough to spend its limit.
    try:
        decision = await limiter.check(policy, subject or address or UNKNOWN_ADDRESS, anonymous=not subject)
    except SubjectTooLongError as error:
        return _refusal(HTTPStatus.BAD_REQUEST, {}, {"error": str(error)})
    if decision.allowed:
        return Admission(list(decision.headers.items()))
    denial: dict[str, int | str] = {
        "allowed": False,
        "limit": decision.limit,
        "remaining": decision.remaining,
        "wait_ms": decision.wait_ms,
        "reset_ms": decision.reset_ms,
    }
    if decision.wait_ms == NEVER:
        denial["error"] = "the cost exceeds the limit"
    return _refusal(HTTPStatus.TOO_MANY_REQUESTS, decision.headers, denial)


def _refusal(status: HTTPStatus, headers: Mapping[str, str], content: Mapping[str, object]) -> Refusal:
    body = json.dumps(content, separators=(",", ":")).encode()
    framing = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
    return Refusal(status, [*headers.items(), *framing], body)
