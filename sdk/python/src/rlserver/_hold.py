"""An estimate that is corrected once the real cost is known."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress

from ._call import Call
from ._decision import Decision, parse_decision
from ._errors import MistakeError, OutageError, UnknownHoldError
from ._server import Server

SERVER_KEEPS_IDS_FOR = 600.0

_log = logging.getLogger("rlserver")


class AsyncHold:
    """An estimate that has been charged, if its decision allows it. It is true only in that case."""

    def __init__(self, server: Server, call: Call, call_id: str, decision: Decision) -> None:
        self.decision = decision
        self._server = server
        self._call = call
        self._id = call_id
        self._forgotten_at = time.monotonic() + SERVER_KEEPS_IDS_FOR
        self._is_used = False
        self._is_settled = False

    def __bool__(self) -> bool:
        return self.decision.allowed

    async def settle(self, *, cost: float | None = None, units: Mapping[str, float] | None = None) -> Decision:
        """Correct the estimate, within ten minutes. What is left out stays as it was.

        There is no fallback. After an `OutageError` it is safe to call again.
        """
        self._is_used = True
        self._is_settled = False
        estimate, self._call = self._call, self._call.corrected(cost, units)
        try:
            return await self._send_settle()
        except UnknownHoldError:
            if not (self.decision.fallback and self.decision.allowed and time.monotonic() < self._forgotten_at):
                raise
        except MistakeError:
            self._call = estimate  # So that leaving a block can still free its place.
            raise
        # The work went ahead in an outage, and the server never heard of it. Charge it now.
        await self._server.execute(self._call.check_command("FORCE", "ID", self._id))
        return await self._send_settle()

    async def cancel(self) -> None:
        """Give the whole estimate back. It does nothing after `settle`, so it can go in a `finally`."""
        if self._is_used or not (self.decision.allowed or self.decision.fallback):
            return
        self._call = self._call.cancelled()
        with suppress(UnknownHoldError):
            await self._send_settle()
        self._is_settled = True

    async def _release(self) -> None:
        """Settle if that is still owed. The work is over, so an outage must not hide its result."""
        if self._is_settled:
            return
        try:
            await self.settle()
        except (OutageError, UnknownHoldError) as error:
            _log.warning("a hold under the policy %r was not settled: %s", self._call.policy, error)

    async def _send_settle(self) -> Decision:
        reply = await self._server.execute(self._call.check_command("SETTLE", self._id))
        self._is_settled = True
        self._server.denials.forget(self._call)  # There may be room now.
        return parse_decision(reply)
