"""The event loop that the blocking form runs on: one for each process."""

import asyncio
import atexit
import os
import selectors
import sys
import threading
from collections.abc import Coroutine
from typing import TypeVar

T = TypeVar("T")

# A forked child shares its parent's epoll, and would unregister the parent's sockets by closing its own copies.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class _BackgroundLoop:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def get(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                loop = asyncio.SelectorEventLoop(_Selector())
                threading.Thread(target=loop.run_forever, name="rlserver", daemon=True).start()
                self._loop = loop
            return self._loop

    def cancel_tasks(self) -> None:
        """End those of limiters that were never closed, which would complain as the interpreter goes."""
        if self._loop is not None:
            asyncio.run_coroutine_threadsafe(_cancel_others(), self._loop).result()


async def _cancel_others() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    if others:
        await asyncio.wait(others, timeout=1)


_background = _BackgroundLoop()
atexit.register(_background.cancel_tasks)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_background.forget)  # The thread does not survive a fork.


def run(work: Coroutine[object, object, T]) -> T:
    """Block until the coroutine has finished on the background loop."""
    if sys.is_finalizing():  # The thread has stopped, so the wait would never end.
        work.close()
        raise RuntimeError("the interpreter is shutting down")
    future = asyncio.run_coroutine_threadsafe(work, _background.get())
    try:
        return future.result()
    finally:
        future.cancel()  # So that an interrupted wait leaves the line.
