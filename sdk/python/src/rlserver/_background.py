"""The event loop that the blocking form runs on: one for each process."""

import asyncio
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


_background = _BackgroundLoop()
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
