"""The blocking form of the limiter, which drives the asyncio one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from typing import TYPE_CHECKING

from ._background import run
from ._call import CallOptions, SubjectOptions
from ._decision import Decision, OnOutage
from ._hold import AsyncHold
from ._limiter import DEFAULT_ADDRESS, DEFAULT_TIMEOUT, AsyncLimiter

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Hold:
    """An estimate that has been charged, if its decision allows it. It is true only in that case."""

    def __init__(self, hold: AsyncHold) -> None:
        self.decision = hold.decision
        self._hold = hold

    def __bool__(self) -> bool:
        return self.decision.allowed

    def settle(self, *, cost: float | None = None, units: Mapping[str, float] | None = None) -> Decision:
        """Correct the estimate, within ten minutes. After an `OutageError` it is safe to call again."""
        return run(self._hold.settle(cost=cost, units=units))

    def cancel(self) -> None:
        """Give the whole estimate back. It does nothing after `settle`, so it can go in a `finally`."""
        run(self._hold.cancel())


class Limiter:
    """Applies a server's policies. Threads can share one, and it survives a fork.

    The arguments are those of `AsyncLimiter`.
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
        self._limiter = AsyncLimiter(
            address, on_outage=on_outage, timeout=timeout, username=username, password=password
        )

    def check(self, policy: str, subject: str, **options: Unpack[CallOptions]) -> Decision:
        """Spend from all of the policy's limits, or from none. A denial is a result, not an error."""
        return run(self._limiter.check(policy, subject, **options))

    def reserve(self, policy: str, subject: str, **options: Unpack[CallOptions]) -> Hold:
        """Spend an estimate if it fits. One that is never settled stays spent."""
        return Hold(run(self._limiter.reserve(policy, subject, **options)))

    @contextmanager
    def queue(
        self,
        policy: str,
        subject: str,
        *,
        timeout: float | None = None,
        share: str | None = None,
        weight: int | None = None,
        **options: Unpack[CallOptions],
    ) -> Iterator[Hold]:
        """Wait in line until an estimate fits. Leaving the block settles it, unless the block has.

        Raises `QueueTimeoutError` after `timeout` seconds, and `ExceedsLimitError` if no wait would help.
        """
        turn = self._limiter.queue(policy, subject, timeout=timeout, share=share, weight=weight, **options)
        stack = AsyncExitStack()
        try:
            yield Hold(run(stack.enter_async_context(turn)))
        finally:
            run(stack.aclose())

    def reset(
        self, policy: str, subject: str, *, per: Mapping[str, str] | None = None, anonymous: bool = False
    ) -> bool:
        """Clear what the subject has spent, and any ban. Return whether there was anything to clear."""
        return run(self._limiter.reset(policy, subject, per=per, anonymous=anonymous))

    def report(
        self,
        policy: str,
        subject: str,
        *,
        pause: float = 0,
        left: Mapping[str, float] | None = None,
        **options: Unpack[SubjectOptions],
    ) -> None:
        """Pass on what a provider has said: to pause for some seconds, or how much is left of each limit."""
        run(self._limiter.report(policy, subject, pause=pause, left=left, **options))

    def close(self) -> None:
        """Close the connections. A later call opens them again."""
        run(self._limiter.aclose())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
