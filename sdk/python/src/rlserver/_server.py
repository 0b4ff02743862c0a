"""One server as the rest of the package sees it: its connections, its denials, and the fallback."""

import asyncio
import logging
import time
from typing import NamedTuple

from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection

from ._call import ENCODING_ERRORS, Call, Command, check_bounds
from ._decision import FALLBACKS, Decision, OnOutage, parse_decision
from ._denials import DenialCache
from ._errors import OutageError
from ._pipeline import Pipeline
from ._turns import Turns

OUTAGE_LOG_INTERVAL = 10.0

_log = logging.getLogger("rlserver")


class _Connections(NamedTuple):
    pipeline: Pipeline
    turns: Turns


class Server:
    """Sends commands from whichever event loop is running, and applies the user's choice in an outage."""

    def __init__(
        self, address: str, on_outage: OnOutage, timeout: float, username: str | None, password: str | None
    ) -> None:
        if on_outage not in FALLBACKS:
            raise ValueError(f'on_outage must be "allow" or "deny", not {on_outage!r}')
        if not timeout > 0:
            raise ValueError(f"timeout must be above 0 seconds, not {timeout!r}")
        self.denials = DenialCache()
        self._on_outage = on_outage
        self._timeout = timeout
        self._next_outage_log = 0.0
        # A connection belongs to one loop, and a limiter can outlive that, as it does in a forked child.
        self._by_loop: dict[asyncio.AbstractEventLoop, _Connections] = {}
        self._factory = ConnectionPool.from_url(
            address if "://" in address else f"redis://{address}",
            username=username,
            password=password,
            protocol=2,
            decode_responses=True,
            encoding_errors=ENCODING_ERRORS,
            socket_timeout=None,  # The pipeline keeps the deadline.
            socket_connect_timeout=None,
            driver_info=None,  # CLIENT SETINFO would cost a round trip, and swallow a DENIED.
        )
        self._new_connection()  # Reports an unknown option in the URL now. It opens nothing.

    @property
    def turns(self) -> Turns:
        return self._connections().turns

    async def execute(self, command: Command) -> object:
        check_bounds(command)
        return await self._connections().pipeline.execute(command)

    async def decide(self, call: Call, *options: str | float) -> Decision:
        """Ask the server, or fall back in an outage."""
        try:
            return parse_decision(await self.execute(call.check_command(*options)))
        except OutageError as error:
            if (now := time.monotonic()) >= self._next_outage_log:
                self._next_outage_log = now + OUTAGE_LOG_INTERVAL
                _log.warning("rlserver is unavailable, so calls fall back to %r: %s", self._on_outage, error)
            return FALLBACKS[self._on_outage]

    async def decide_or_recall(self, call: Call, *options: str | float) -> Decision:
        """Repeat a recent denial of the same call, or else ask."""
        now = time.monotonic()
        if (denial := self.denials.recall(call, now)) is not None:
            return denial
        decision = await self.decide(call, *options)
        if not decision.allowed and not decision.fallback:
            self.denials.remember(call, decision, now)
        return decision

    async def close(self) -> None:
        if connections := self._by_loop.pop(asyncio.get_running_loop(), None):
            await connections.pipeline.close()
            await connections.turns.close()

    def _connections(self) -> _Connections:
        loop = asyncio.get_running_loop()
        if loop not in self._by_loop:
            for known in list(self._by_loop):
                if known.is_closed():
                    self._by_loop.pop(known, None)
            pipeline = Pipeline(self._new_connection(), self._timeout)
            self._by_loop[loop] = _Connections(pipeline, Turns(self._new_connection()))
        return self._by_loop[loop]

    def _new_connection(self) -> AbstractConnection:
        connection: AbstractConnection = self._factory.make_connection()  # type: ignore[no-untyped-call]
        return connection
