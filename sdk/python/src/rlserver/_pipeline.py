"""Carries concurrent commands over one connection."""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import DataError, ResponseError

from ._call import Command
from ._errors import LimiterError, MistakeError, OutageError, classify, code_of
from ._tasks import BackgroundTask, time_limit

MAX_BATCH = 512
# Connecting may outlast the call that began it, or else a slow login or handshake would never finish.
MIN_CONNECT_TIMEOUT = 2.0


class _Request(NamedTuple):
    packed: bytes
    reply: asyncio.Future[object]


class Pipeline:
    """Sends the commands that gather during one round trip together in the next, and connects when it must."""

    def __init__(self, connection: AbstractConnection, timeout: float) -> None:
        self._connection = connection
        self._timeout = timeout
        self._unsent: deque[_Request] = deque()
        self._has_work = asyncio.Event()
        self._is_closed = False
        self._sender = BackgroundTask(self._send_forever())

    async def execute(self, command: Command) -> object:
        """Return the reply within the timeout. The command must be safe to send twice."""
        try:
            packed = b"".join(self._connection.pack_command(*command))
        except DataError as error:
            raise MistakeError(str(error)) from error
        try:
            async with time_limit(self._timeout):
                try:
                    return await self._submit(packed)
                except OutageError:
                    return await self._submit(packed)
        except asyncio.TimeoutError:
            raise OutageError(f"no answer in {self._timeout:g} s") from None

    async def close(self) -> None:
        self._is_closed = True
        await self._sender.stop()

    def _submit(self, packed: bytes) -> asyncio.Future[object]:
        if self._is_closed:
            raise MistakeError("the limiter was closed during the call")
        request = _Request(packed, asyncio.get_running_loop().create_future())
        self._unsent.append(request)
        self._has_work.set()
        return request.reply

    async def _send_forever(self) -> None:
        try:
            while True:
                await self._has_work.wait()
                self._has_work.clear()
                while self._unsent and await self._connect():
                    await self._exchange(self._take_batch())
        finally:
            _fail(self._unsent, OutageError("the connection was closed"))
            await self._connection.disconnect(nowait=True)

    async def _connect(self) -> bool:
        """Return whether there is a connection. If not, every waiting request has been told why."""
        if self._connection.is_connected:
            return True
        try:
            async with time_limit(max(self._timeout, MIN_CONNECT_TIMEOUT)):
                await self._connection.connect()  # type: ignore[no-untyped-call]
        except Exception as error:  # noqa: BLE001 (the callers raise it)
            _fail(self._unsent, classify(error))
            self._unsent.clear()
            return False
        return True

    def _take_batch(self) -> list[_Request]:
        taken = [self._unsent.popleft() for _ in range(min(len(self._unsent), MAX_BATCH))]
        # A caller who has given up must not be charged later.
        return [request for request in taken if not request.reply.done()]

    async def _exchange(self, batch: list[_Request]) -> None:
        failure: LimiterError = OutageError("the connection was closed")
        try:
            async with time_limit(self._timeout):
                await self._connection.send_packed_command(b"".join(request.packed for request in batch))
                for request in batch:
                    await self._receive(request)
        except Exception as error:  # noqa: BLE001 (the callers raise it)
            failure = classify(error)
            # A late reply would be taken for that of another command.
            await self._connection.disconnect(nowait=True)
        finally:
            _fail(batch, failure)

    async def _receive(self, request: _Request) -> None:
        try:
            reply = await self._connection.read_response()
        except ResponseError as error:
            if code_of(error) == "DENIED":  # The server says it once, for the whole connection.
                raise
            _fail([request], classify(error))
        else:
            if not request.reply.done():
                request.reply.set_result(reply)


def _fail(requests: Iterable[_Request], error: LimiterError) -> None:
    for request in requests:
        if not request.reply.done():
            request.reply.set_exception(type(error)(*error.args))  # A copy, for a traceback of its own.
