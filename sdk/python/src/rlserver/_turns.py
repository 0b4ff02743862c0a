"""The subscription on which the server says whose turn has come."""

import asyncio
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import RedisError

from ._tasks import BackgroundTask, time_limit

SUBSCRIBE_TIMEOUT = 5.0
RESUBSCRIBE_DELAY = 0.5

_log = logging.getLogger("rlserver")


class Turns:
    """Wakes any number of waiting calls through one connection, which opens with the first wait."""

    def __init__(self, connection: AbstractConnection) -> None:
        self.channel: str | None = None
        """None while there is no subscription. The server then has a call ask again sooner."""
        self.is_closed = False
        self._connection = connection
        self._waiters: dict[str, asyncio.Event] = {}
        self._listener: BackgroundTask | None = None

    @contextmanager
    def watch(self, call_id: str) -> Iterator[asyncio.Event]:
        """Give an event that is set whenever the call should ask again."""
        if self._listener is None:
            self._listener = BackgroundTask(self._listen_forever())
        self._waiters[call_id] = asyncio.Event()
        try:
            yield self._waiters[call_id]
        finally:
            del self._waiters[call_id]

    async def close(self) -> None:
        self.is_closed = True
        for waiter in self._waiters.values():
            waiter.set()
        if self._listener is not None:
            await self._listener.stop()

    async def _listen_forever(self) -> None:
        channel = f"rl:turn:{secrets.token_hex(16)}"
        while True:
            try:
                await self._listen(channel)
            except (RedisError, asyncio.TimeoutError) as error:
                _log.debug("no subscription to turns: %r", error)
            finally:
                self._announce(None)
                await self._connection.disconnect(nowait=True)
            await asyncio.sleep(RESUBSCRIBE_DELAY)

    async def _listen(self, channel: str) -> None:
        async with time_limit(SUBSCRIBE_TIMEOUT):
            await self._connection.send_command("SUBSCRIBE", channel)
            await self._connection.read_response()
        self._announce(channel)
        while True:
            _kind, _channel, call_id = await self._connection.read_response()
            if waiter := self._waiters.get(call_id):
                waiter.set()

    def _announce(self, channel: str | None) -> None:
        """Have every call ask again when the subscription comes or goes, since a message may have been missed."""
        if channel != self.channel:
            self.channel = channel
            for waiter in self._waiters.values():
                waiter.set()
