"""Middleware for any ASGI app on asyncio, such as one of Starlette or FastAPI."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from ._call import ENCODING_ERRORS
from ._http import Headers, Refusal, screen
from ._limiter import AsyncLimiter

__all__ = ["RateLimitMiddleware", "header"]

# Frameworks declare these with Any, and a narrower type would not accept their apps.
Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
SubjectOf = Callable[[Scope], str | None]


def header(name: str) -> SubjectOf:
    """Take the subject from a request header."""
    wanted = name.lower().encode("ascii")

    def subject_of(scope: Scope) -> str | None:
        return next((value.decode(errors=ENCODING_ERRORS) for key, value in scope["headers"] if key == wanted), None)

    return subject_of


class RateLimitMiddleware:
    """Charges each HTTP request under a policy. One with no subject is anonymous, and counted by its address."""

    def __init__(self, app: App, limiter: AsyncLimiter, policy: str, subject: SubjectOf | None = None) -> None:
        self._app = app
        self._limiter = limiter
        self._policy = policy
        self._subject_of = subject

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        subject = self._subject_of(scope) if self._subject_of else None
        address, _port = scope.get("client") or (None, None)
        verdict = await screen(self._limiter, self._policy, subject, address)
        headers = _encode(verdict.headers)
        if isinstance(verdict, Refusal):
            await send({"type": "http.response.start", "status": verdict.status.value, "headers": headers})
            await send({"type": "http.response.body", "body": verdict.body})
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *headers]}
            await send(message)

        await self._app(scope, receive, send_with_headers)


def _encode(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.lower().encode(), value.encode()) for name, value in headers]
