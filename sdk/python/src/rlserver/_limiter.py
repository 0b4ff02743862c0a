"""The asyncio form of the limiter."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from ._call import Call, CallOptions, Command, SubjectOptions, format_duration
from ._decision import Decision, OnOutage
from ._hold import AsyncHold
from ._queue import wait_in_line, withdraw
from ._server import Server

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

DEFAULT_ADDRESS = "127.0.0.1:6379"
DEFAULT_TIMEOUT = 0.25
MIN_KEEP = 10.0


class AsyncLimiter:
    """Applies a server's policies. Make one and share it: it connects when it is used, and recovers by itself.

    Args:
        address: `host:port`, or a `redis://`, `rediss://` (TLS) or `unix://` URL with redis-py's options.
        on_outage: Whether to allow or deny calls while the server is unavailable.
        timeout: The seconds that a call may take, with connecting and one resend.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        on_outage: OnOutage,
        timeout: float = DEFAULT_TIMEOUT,
        username: str | None = None,
        password: str | None = None,
    ) -> None:
        self._server = Server(address, on_outage, timeout, username, password)
        # A check's id need only outlive its resend.
        self._keep = format_duration(max(MIN_KEEP, 2 * timeout))

    async def check(self, policy: str, subject: str, **options: Unpack[CallOptions]) -> Decision:
        """Spend from all of the policy's limits, or from none. A denial is a result, not an error."""
        call = Call.of(policy, subject, **options)
        return await self._server.decide_or_recall(call, "ID", _new_id(), "KEEP", self._keep)

    async def reserve(self, policy: str, subject: str, **options: Unpack[CallOptions]) -> AsyncHold:
        """Spend an estimate if it fits. One that is never settled stays spent."""
        call, call_id = Call.of(policy, subject, **options), _new_id()
        try:
            return AsyncHold(self._server, call, call_id, await self._server.decide_or_recall(call, "ID", call_id))
        except asyncio.CancelledError:
            await withdraw(self._server, call, call_id)
            raise

    @asynccontextmanager
    async def queue(
        self,
        policy: str,
        subject: str,
        *,
        timeout: float | None = None,
        share: str | None = None,
        weight: int | None = None,
        **options: Unpack[CallOptions],
    ) -> AsyncIterator[AsyncHold]:
        """Wait in line until an estimate fits. Leaving the block settles it, unless the block has.

        Raises `QueueTimeoutError` after `timeout` seconds, and `ExceedsLimitError` if no wait would help.
        """
        call, call_id = Call.of(policy, subject, **options), _new_id()
        place: Command = []
        if share is not None:
            place += ["SHARE", share]
        if weight is not None:
            place += ["WEIGHT", weight]
        decision = await wait_in_line(self._server, call, call_id, place, timeout)
        hold = AsyncHold(self._server, call, call_id, decision)
        try:
            yield hold
        finally:
            await hold._release()

    async def reset(
        self, policy: str, subject: str, *, per: Mapping[str, str] | None = None, anonymous: bool = False
    ) -> bool:
        """Clear what the subject has spent, and any ban. Return whether there was anything to clear."""
        call = Call.of(policy, subject, per=per, anonymous=anonymous)
        try:
            return bool(await self._server.execute(call.reset_command()))
        finally:
            self._server.denials.forget(call)

    async def report(
        self,
        policy: str,
        subject: str,
        *,
        pause: float = 0,
        left: Mapping[str, float] | None = None,
        **options: Unpack[SubjectOptions],
    ) -> None:
        """Pass on what a provider has said: to pause for some seconds, or how much is left of each limit."""
        await self._server.execute(Call.of(policy, subject, **options).report_command(pause, left or {}))

    async def aclose(self) -> None:
        """Close the connections. A later call opens them again."""
        await self._server.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def _new_id() -> str:
    return secrets.token_hex(16)
