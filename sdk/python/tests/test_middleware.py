import http.client
import json
import socket
import threading
from binascii import crc_hqx
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from hashlib import sha256
from typing import NamedTuple

import pytest
import uvicorn
from flask import Flask
from servers import PATIENCE, Server, refusing_port
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from werkzeug.serving import make_server

from rlserver import AsyncLimiter, Limiter, OnOutage, asgi, wsgi

Serve = Callable[[str, str, OnOutage], AbstractContextManager[int]]


@contextmanager
def serve_starlette(address: str, policy: str, on_outage: OnOutage) -> Iterator[int]:
    app = Starlette(routes=[Route("/", lambda _: PlainTextResponse("hello"))])
    limiter = AsyncLimiter(address, on_outage=on_outage, timeout=PATIENCE)
    app.add_middleware(asgi.RateLimitMiddleware, limiter, policy, subject=asgi.header("X-Api-Key"))
    web = uvicorn.Server(uvicorn.Config(app, lifespan="on", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            web.should_exit = True
            thread.join()


@contextmanager
def serve_flask(address: str, policy: str, on_outage: OnOutage) -> Iterator[int]:
    app = Flask(__name__)
    app.add_url_rule("/", "hello", lambda: "hello")
    with Limiter(address, on_outage=on_outage, timeout=PATIENCE) as limiter:
        app.wsgi_app = wsgi.RateLimitMiddleware(app.wsgi_app, limiter, policy, subject=wsgi.header("X-Api-Key"))
        web = make_server("127.0.0.1", 0, app)
        thread = threading.Thread(target=web.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield web.port
        finally:
            web.shutdown()
            thread.join()


pytestmark = pytest.mark.parametrize("serve", [serve_starlette, serve_flask])


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def get(port: int, key: str | None = None) -> Response:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request("GET", "/", headers={"X-Api-Key": key.encode()} if key else {})
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


def test_answers_carry_the_headers(serve: Serve, server: Server, limiter: Limiter) -> None:
    names = limiter.check("three", "zoë", cost=2).headers
    with serve(server.address, "three", "deny") as port:
        allowed, denied = get(port, "zoë"), get(port, "zoë")
    assert (allowed.status, allowed.body, denied.status) == (200, b"hello", 429)
    assert names
    assert all(name in allowed.headers and name in denied.headers for name in names)
    assert int(denied.headers["Retry-After"]) > 0
    assert denied.headers["Content-Type"] == "application/json"
    assert list(json.loads(denied.body)) == ["allowed", "limit", "remaining", "wait_ms", "reset_ms"]


def test_a_cost_above_the_limit_is_named(serve: Serve, server: Server) -> None:
    with serve(server.address, "closed", "deny") as port:
        denial = json.loads(get(port, "ada").body)
    assert (denial["wait_ms"], denial["error"]) == (-1, "the cost exceeds the limit")


def test_odd_subjects(serve: Serve, server: Server, limiter: Limiter) -> None:
    limiter.check("three", "ada", cost=3)
    fingerprint = f"sha256:{sha256(b'ada').hexdigest()[:32]}:{crc_hqx(b'ada', 0) % 16384}"
    assert not limiter.check("three", fingerprint)
    with serve(server.address, "three", "allow") as port:
        assert get(port, fingerprint).status == 200
        assert get(port, "k" * 5000).status == 400
        assert [get(port).status for _ in range(3)] == [200, 200, 429]


def test_a_mistake_is_a_logged_500(serve: Serve, server: Server, caplog: pytest.LogCaptureFixture) -> None:
    with serve(server.address, "missing", "allow") as port:
        assert get(port, "ada").status == 500
    assert "MistakeError" in caplog.text


@pytest.mark.parametrize(("on_outage", "status"), [("allow", 200), ("deny", 429)])
def test_an_outage_falls_back(serve: Serve, on_outage: OnOutage, status: int) -> None:
    with refusing_port() as down, serve(f"127.0.0.1:{down}", "three", on_outage) as port:
        assert get(port, "ada").status == status
