import asyncio
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import PATIENCE, Server, eventually

from rlserver import AsyncLimiter, Limiter, MistakeError, SubjectTooLongError, UnknownHoldError


def test_a_decision_describes_the_limits(limiter: Limiter) -> None:
    allowed = limiter.check("three", "ada", cost=2)
    assert (allowed.allowed, allowed.fallback, allowed.name, allowed.limit) == (True, False, "hourly", 3)
    assert [(status.name, status.remaining) for status in allowed.limits] == [("hourly", 1)]
    assert "Retry-After" not in allowed.headers

    denied = limiter.check("three", "ada", cost=2)
    assert not denied
    assert denied.wait_ms > 0
    assert "Retry-After" in denied.headers


def test_options_reach_the_server(limiter: Limiter) -> None:
    assert limiter.check("three", "10.0.0.1", anonymous=True).limit == 2
    assert limiter.check("tokens", "ada", units={"tokens": 30}, priority=0).remaining == 70
    assert limiter.check("tenants", "ada", per={"key": "k"}, plan="pro").limits[0].limit == 9


def test_a_mistake_never_falls_back(limiter: Limiter) -> None:
    with pytest.raises(MistakeError, match="missing"):
        limiter.check("missing", "ada")
    with pytest.raises(MistakeError):
        limiter.check("three", "ada", cost=None)
    with pytest.raises(SubjectTooLongError):
        limiter.check("three", "é" * 2049)
    assert limiter.check("three", "é" * 2048).remaining == 2


def test_a_hold_is_settled_or_cancelled(limiter: Limiter) -> None:
    settled = limiter.reserve("tokens", "ada", units={"tokens": 80})
    assert settled.settle(units={"tokens": 10}).remaining == 90
    settled.cancel()
    limiter.reserve("tokens", "ada", units={"tokens": 80}, priority=1).cancel()
    denied = limiter.reserve("tokens", "ada", units={"tokens": 95})
    assert (bool(denied), denied.decision.remaining) == (False, 90)
    with pytest.raises(UnknownHoldError):
        denied.settle()


def test_a_report_tightens_the_limits(limiter: Limiter) -> None:
    limiter.report("many", "ada", left={"hourly": 5})
    assert limiter.check("many", "ada").remaining == 4
    limiter.report("many", "eve", left={"hourly": -5})
    assert not limiter.check("many", "eve")
    limiter.report("many", "ada", pause=60)
    assert not limiter.check("many", "ada")


def test_a_denial_is_remembered_until_a_reset(server: Server, limiter: Limiter) -> None:
    limiter.check("three", "ada", cost=3)
    before = server.info("total_commands_processed")
    assert not any(limiter.check("three", "ada") for _ in range(200))
    assert server.info("total_commands_processed") - before < 30
    assert limiter.reset("three", "ada")
    assert limiter.check("three", "ada")


def test_a_remembered_denial_expires(server: Server, limiter: Limiter) -> None:
    limiter.check("three", "ada", cost=3)
    assert not limiter.check("three", "ada")
    with Limiter(server.address, on_outage="deny", timeout=PATIENCE) as other:
        other.reset("three", "ada")
    eventually(lambda: limiter.check("three", "ada"))


def test_threads_share_one_connection(server: Server, limiter: Limiter) -> None:
    before = server.info("total_connections_received")
    with ThreadPoolExecutor(16) as pool:
        remaining = list(pool.map(lambda n: limiter.check("many", f"user{n}", cost=n).remaining, range(300)))
    assert remaining == [10000 - n for n in range(300)]
    assert server.info("total_connections_received") - before == 2  # The other one asks for this figure.


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_limiter_survives_a_fork(limiter: Limiter) -> None:
    limiter.check("three", "ada")
    child = multiprocessing.get_context("fork").Process(target=limiter.check, args=("three", "ada"), daemon=True)
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0
    assert limiter.check("three", "ada").remaining == 0


def test_a_limiter_outlives_its_event_loop(server: Server) -> None:
    limiter = AsyncLimiter(server.address, on_outage="deny", timeout=PATIENCE)
    assert [asyncio.run(limiter.check("three", "ada")).remaining for _ in range(2)] == [2, 1]
