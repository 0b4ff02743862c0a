"""Runs the scenarios that all clients share: a JSON step on each line in, and its outcome on each line out."""

import asyncio
import inspect
import json
import sys
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from typing import Literal, TypedDict, TypeVar

import rlserver

T = TypeVar("T")

ERROR_OUTCOMES = {
    rlserver.MistakeError: "error mistake",
    rlserver.LoginError: "error login",
    rlserver.OutageError: "error outage",
    rlserver.QueueTimeoutError: "error timeout",
}


class Step(TypedDict, total=False):
    op: Literal["connect", "check", "reserve", "queue", "settle"]
    port: int
    onOutage: rlserver.OnOutage
    timeoutMs: int
    password: str
    policy: str
    subject: str
    units: dict[str, float] | None
    withinMs: int


class Driver:
    """Drives either form. The blocking one blocks this loop, which has nothing else to do."""

    limiter: rlserver.Limiter | rlserver.AsyncLimiter
    hold: rlserver.Hold | rlserver.AsyncHold

    def __init__(self, form: type[rlserver.Limiter | rlserver.AsyncLimiter], stack: AsyncExitStack) -> None:
        self.form = form
        self.stack = stack

    async def answer(self, step: Step) -> str:
        try:
            if step["op"] == "connect":
                await self.connect(step)
                return "ok"
            decision = await self.decide(step)
        except rlserver.LimiterError as error:
            return next(outcome for kind, outcome in ERROR_OUTCOMES.items() if isinstance(error, kind))
        verdict = "allowed" if decision.allowed else "denied"
        return f"fallback {verdict}" if decision.fallback else f"{verdict} {decision.remaining}"

    async def connect(self, step: Step) -> None:
        # Earlier limiters close at the end, since leaving their queue blocks would settle behind a scenario's back.
        limiter = self.form(
            f"127.0.0.1:{step['port']}",
            on_outage=step["onOutage"],
            timeout=step["timeoutMs"] / 1000,
            password=step.get("password") or None,
        )
        self.limiter = await self.enter(limiter)

    async def decide(self, step: Step) -> rlserver.Decision:
        units = step.get("units")
        if step["op"] == "settle":
            return await result(self.hold.settle(units=units))
        policy, subject = step["policy"], step["subject"]
        if step["op"] == "check":
            return await result(self.limiter.check(policy, subject, units=units))
        if step["op"] == "reserve":
            self.hold = await result(self.limiter.reserve(policy, subject, units=units))
        else:
            timeout = step["withinMs"] / 1000
            self.hold = await self.enter(self.limiter.queue(policy, subject, units=units, timeout=timeout))
        return self.hold.decision

    async def enter(self, manager: AbstractContextManager[T] | AbstractAsyncContextManager[T]) -> T:
        if isinstance(manager, AbstractContextManager):
            return self.stack.enter_context(manager)
        return await self.stack.enter_async_context(manager)


async def result(value: T | Awaitable[T]) -> T:
    return await value if inspect.isawaitable(value) else value


async def main() -> None:
    form = rlserver.AsyncLimiter if sys.argv[1:] == ["asyncio"] else rlserver.Limiter
    async with AsyncExitStack() as stack:
        driver = Driver(form, stack)
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(await driver.answer(json.loads(line)), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
