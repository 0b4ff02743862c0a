"""What the package needs of asyncio, on every supported Python."""

import asyncio
import sys
from collections.abc import Coroutine

if sys.version_info >= (3, 11):
    from asyncio import timeout as time_limit
else:
    from async_timeout import timeout as time_limit

__all__ = ["BackgroundTask", "time_limit"]

# A loop holds its tasks only weakly.
_running: set[asyncio.Task[None]] = set()


class BackgroundTask:
    """A task that runs until it is stopped, or its loop ends."""

    def __init__(self, work: Coroutine[object, object, None]) -> None:
        self._task = asyncio.create_task(work)
        _running.add(self._task)
        self._task.add_done_callback(_running.discard)

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
