"""A Starlette app behind one limiter or the other. Its arguments are its port, the limiter's port, and any word for ours."""

import sys

import uvicorn
from rlserver import AsyncLimiter
from rlserver.asgi import RateLimitMiddleware, header
from slowapi import Limiter
from slowapi.middleware import SlowAPIASGIMiddleware
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route


async def hello(request: Request) -> PlainTextResponse:
    return PlainTextResponse("hello\n")


def key_of(request: Request) -> str:
    return request.headers["X-Api-Key"]


port, limiter_port, *ours = sys.argv[1:]
app = Starlette(routes=[Route("/", hello)])
if ours:
    limiter = AsyncLimiter(f"127.0.0.1:{limiter_port}", on_outage="deny", timeout=30)
    app.add_middleware(RateLimitMiddleware, limiter, "api", subject=header("X-Api-Key"))
else:
    # Its headers would cost another trip to Redis, so they are left out.
    app.state.limiter = Limiter(key_of, default_limits=["1000000/hour"], storage_uri=f"redis://127.0.0.1:{limiter_port}")
    app.add_middleware(SlowAPIASGIMiddleware)
uvicorn.run(app, port=int(port), log_level="error")
