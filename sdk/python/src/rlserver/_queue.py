"""Waiting in line."""

import asyncio
import math
import time
from contextlib import suppress

from ._call import Call, Command, format_duration
from ._decision import NEVER, Decision
from ._errors import ExceedsLimitError, LimiterError, MistakeError, QueueTimeoutError
from ._server import Server
from ._tasks import time_limit

# The server keeps a place for an hour at most, counted afresh each time that it is asked.
MAX_QUEUE = 3600.0
MAX_SILENCE = MAX_QUEUE / 2


async def wait_in_line(server: Server, call: Call, call_id: str, place: Command, timeout: float | None) -> Decision:
    """Return once the call is allowed. If it times out or is cancelled first, it leaves the line."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    try:
        return await _ask_until_allowed(server, call, call_id, place, deadline)
    except (asyncio.CancelledError, QueueTimeoutError):
        await withdraw(server, call, call_id)  # If this fails, the server cancels the turn that nobody collects.
        raise


async def withdraw(server: Server, call: Call, call_id: str) -> None:
    """Take back a call that may or may not have been charged, for a caller who has given up."""
    with suppress(LimiterError):
        await server.execute(call.cancelled().check_command("SETTLE", call_id))


async def _ask_until_allowed(server: Server, call: Call, call_id: str, place: Command, deadline: float) -> Decision:
    turns = server.turns
    with turns.watch(call_id) as woken:
        while True:
            woken.clear()  # Before asking, since the message can overtake the denial.
            patience = format_duration(min(max(deadline - time.monotonic(), 0.001), MAX_QUEUE))
            notify = ["NOTIFY", turns.channel] if turns.channel else []
            decision = await server.decide(call, "ID", call_id, "QUEUE", patience, *place, *notify)
            if decision.allowed:
                return decision
            if decision.wait_ms == NEVER:
                raise ExceedsLimitError(f"the call costs more than the limit {decision.name!r} ever allows")
            with suppress(asyncio.TimeoutError):
                async with time_limit(min(decision.wait_ms / 1000, deadline - time.monotonic(), MAX_SILENCE)):
                    await woken.wait()
            if turns.is_closed:
                raise MistakeError("the limiter was closed while the call was waiting")
            if time.monotonic() >= deadline:
                raise QueueTimeoutError("the call's turn did not come in time")
