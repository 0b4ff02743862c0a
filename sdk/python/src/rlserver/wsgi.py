"""Middleware for any WSGI app, such as one of Flask or Django."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from ._background import run
from ._blocking import Limiter
from ._call import ENCODING_ERRORS
from ._http import Headers, Refusal, screen

if TYPE_CHECKING:
    from _typeshed import OptExcInfo
    from _typeshed.wsgi import StartResponse, WSGIApplication, WSGIEnvironment

    SubjectOf = Callable[[WSGIEnvironment], str | None]

__all__ = ["RateLimitMiddleware", "header"]


def header(name: str) -> SubjectOf:
    """Take the subject from a request header."""
    key = "HTTP_" + name.upper().replace("-", "_")

    def subject_of(environ: WSGIEnvironment) -> str | None:
        value: str | None = environ.get(key)
        # WSGI gives a header's bytes as Latin-1.
        return value and value.encode("latin-1").decode(errors=ENCODING_ERRORS)

    return subject_of


class RateLimitMiddleware:
    """Charges each request under a policy. One with no subject is anonymous, and counted by its address."""

    def __init__(self, app: WSGIApplication, limiter: Limiter, policy: str, subject: SubjectOf | None = None) -> None:
        self._app = app
        self._limiter = limiter._limiter
        self._policy = policy
        self._subject_of = subject

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        subject = self._subject_of(environ) if self._subject_of else None
        verdict = run(screen(self._limiter, self._policy, subject, environ.get("REMOTE_ADDR")))
        if isinstance(verdict, Refusal):
            start_response(f"{verdict.status.value} {verdict.status.phrase}", verdict.headers)
            return [] if environ["REQUEST_METHOD"] == "HEAD" else [verdict.body]

        def start_with_headers(
            status: str, headers: Headers, exc_info: OptExcInfo | None = None
        ) -> Callable[[bytes], object]:
            return start_response(status, [*headers, *verdict.headers], exc_info)

        return self._app(environ, start_with_headers)
