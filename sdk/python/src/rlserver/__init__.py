"""A client for rlserver's policies. Middleware is in `rlserver.asgi` and `rlserver.wsgi`."""

from ._blocking import Hold, Limiter
from ._call import CallOptions, SubjectOptions
from ._decision import Decision, LimitStatus, OnOutage
from ._errors import (
    ExceedsLimitError,
    LimiterError,
    LoginError,
    MistakeError,
    OutageError,
    QueueTimeoutError,
    SubjectTooLongError,
    UnknownHoldError,
)
from ._hold import AsyncHold
from ._limiter import AsyncLimiter

__all__ = [
    "AsyncHold",
    "AsyncLimiter",
    "CallOptions",
    "Decision",
    "ExceedsLimitError",
    "Hold",
    "LimitStatus",
    "Limiter",
    "LimiterError",
    "LoginError",
    "MistakeError",
    "OnOutage",
    "OutageError",
    "QueueTimeoutError",
    "SubjectOptions",
    "SubjectTooLongError",
    "UnknownHoldError",
]
