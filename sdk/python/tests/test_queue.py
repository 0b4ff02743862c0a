import asyncio

import pytest
from servers import PATIENCE, Server

from rlserver import AsyncLimiter, ExceedsLimitError, Limiter, MistakeError, QueueTimeoutError


def test_leaving_the_block_frees_the_place(limiter: Limiter) -> None:
    with pytest.raises(ZeroDivisionError), limiter.queue("single", "ada"):
        raise ZeroDivisionError
    assert limiter.reserve("single", "ada")


def test_leaving_the_block_keeps_what_was_spent(limiter: Limiter) -> None:
    with limiter.queue("tokens", "ada", units={"tokens": 10}):
        pass
    with limiter.queue("tokens", "ada", units={"tokens": 50}) as hold:
        hold.settle(units={"tokens": 5})
    with limiter.queue("tokens", "ada", units={"tokens": 50}) as hold:
        hold.cancel()
    assert limiter.check("tokens", "ada", cost=0).remaining == 85


def test_a_job_that_times_out_leaves_the_line(limiter: Limiter) -> None:
    first = limiter.reserve("tenants", "ada", per={"key": "k"})
    with pytest.raises(QueueTimeoutError), limiter.queue("tenants", "ada", per={"key": "k"}, timeout=0.05):
        pytest.fail("the job ran")
    first.cancel()
    assert limiter.reserve("tenants", "ada", per={"key": "k"})


def test_a_job_that_can_never_pass_is_an_error(limiter: Limiter) -> None:
    with pytest.raises(ExceedsLimitError), limiter.queue("tokens", "ada", units={"tokens": 101}):
        pytest.fail("the job ran")


def test_jobs_go_by_priority_and_a_cancelled_one_leaves(server: Server) -> None:
    order = []

    async def job(limiter: AsyncLimiter, priority: int) -> None:
        async with limiter.queue("single", "ada", priority=priority, share="a", weight=2, timeout=PATIENCE):
            order.append(priority)

    async def main() -> None:
        async with AsyncLimiter(server.address, on_outage="deny", timeout=PATIENCE) as limiter:
            async with limiter.queue("single", "ada"):
                cancelled, *jobs = [asyncio.create_task(job(limiter, priority)) for priority in (0, 7, 2, 4)]
                await asyncio.sleep(0)
                await limiter.check("many", "ada")  # Its reply follows theirs, so they are all in line.
                cancelled.cancel()
                await asyncio.wait([cancelled])
            await asyncio.gather(*jobs)
            assert await limiter.reserve("single", "ada")

    asyncio.run(main())
    assert order == [2, 4, 7]


def test_a_thousand_jobs_use_two_connections(server: Server) -> None:
    async def job(limiter: AsyncLimiter) -> bool:
        async with limiter.queue("crowd", "ada", timeout=PATIENCE) as hold:
            return hold.decision.fallback

    async def main() -> list[bool]:
        async with AsyncLimiter(server.address, on_outage="allow", timeout=PATIENCE) as limiter:
            return await asyncio.gather(*(job(limiter) for _ in range(1000)))

    before = server.info("total_connections_received")
    assert not any(asyncio.run(main()))
    assert server.info("total_connections_received") - before == 3  # The third asks for this figure.


def test_a_refused_settle_still_frees_the_place(limiter: Limiter) -> None:
    with pytest.raises(MistakeError), limiter.queue("single", "ada") as hold:
        hold.settle(cost=-1)
    assert limiter.reserve("single", "ada")


def test_a_huge_argument_is_a_mistake(limiter: Limiter) -> None:
    with pytest.raises(MistakeError, match="at most"):
        limiter.check("single", "ada", plan="x" * 2_000_000)


def test_a_cancelled_reservation_and_a_closed_limiter_leave_nothing_behind(server: Server) -> None:
    async def main() -> None:
        limiter = AsyncLimiter(server.address, on_outage="deny", timeout=PATIENCE)
        await limiter.check("tokens", "ada", cost=0)
        reserving = asyncio.create_task(limiter.reserve("single", "ada"))
        await asyncio.sleep(0)
        reserving.cancel()
        await asyncio.wait([reserving])
        assert await limiter.reserve("single", "ada")

        waiting = asyncio.create_task(limiter.queue("single", "ada").__aenter__())
        await asyncio.sleep(0)
        await limiter.check("tokens", "ada", cost=0)
        await limiter.aclose()
        with pytest.raises(MistakeError, match="closed"):
            await waiting
        await limiter.aclose()

    asyncio.run(main())
