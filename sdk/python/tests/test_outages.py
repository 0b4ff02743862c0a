import shutil
import subprocess
import time
from pathlib import Path

import pytest
from servers import PATIENCE, Server, drop_first_reply, eventually, refusing_port, run_server

from rlserver import Limiter, LoginError, OnOutage, OutageError, QueueTimeoutError


@pytest.mark.parametrize("on_outage", ["allow", "deny"])
def test_a_server_that_starts_late_is_found(on_outage: OnOutage, caplog: pytest.LogCaptureFixture) -> None:
    with refusing_port() as port:
        limiter = Limiter(f"127.0.0.1:{port}", on_outage=on_outage, timeout=PATIENCE)
        decision = limiter.check("three", "ada")
        with pytest.raises(OutageError):
            limiter.reset("three", "ada")
    assert (decision.fallback, decision.allowed) == (True, on_outage == "allow")
    assert "unavailable" in caplog.text
    with run_server(port=port), limiter:
        assert limiter.check("three", "ada").remaining == 2


def test_work_allowed_in_an_outage_is_charged_when_settled() -> None:
    with refusing_port() as port:
        limiter = Limiter(f"127.0.0.1:{port}", on_outage="allow", timeout=PATIENCE)
        hold = limiter.reserve("tokens", "ada", units={"tokens": 80})
        with pytest.raises(OutageError):
            hold.settle(units={"tokens": 30})
    with run_server(port=port), limiter:
        assert hold.settle(units={"tokens": 30}).remaining == 70


def test_a_job_keeps_waiting_in_an_outage_that_denies() -> None:
    with (
        refusing_port() as port,
        Limiter(f"127.0.0.1:{port}", on_outage="deny") as limiter,
        pytest.raises(QueueTimeoutError),
        limiter.queue("single", "ada", timeout=0.05),
    ):
        pytest.fail("the job ran")


def test_a_frozen_server_costs_one_deadline(server: Server) -> None:
    with Limiter(server.address, on_outage="deny", timeout=0.2) as limiter:
        eventually(lambda: limiter.check("many", "ada"))
        with server.frozen():
            start = time.monotonic()
            assert limiter.check("three", "ada").fallback
            assert time.monotonic() - start < 3
        eventually(lambda: limiter.check("many", "ada").limit == 10000)


def test_a_dropped_reply_is_charged_once(server: Server) -> None:
    with drop_first_reply(server) as address, Limiter(address, on_outage="deny", timeout=PATIENCE) as limiter:
        assert limiter.check("three", "ada").remaining == 2


@pytest.mark.parametrize("password", [None, "wrong"])
def test_a_wrong_login_never_falls_back(password: str | None) -> None:
    with run_server("--requirepass", "secret") as server:
        with (
            Limiter(server.address, on_outage="allow", timeout=PATIENCE, password=password) as limiter,
            pytest.raises(LoginError),
        ):
            limiter.check("three", "ada")
        with Limiter(f"redis://:secret@{server.address}", on_outage="deny", timeout=PATIENCE) as limiter:
            assert limiter.check("three", "ada")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls(tmp_path: Path) -> None:
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    with run_server("--tls-cert-file", f"{tmp_path}/cert", "--tls-key-file", f"{tmp_path}/key") as server:
        url = f"rediss://{server.address}?ssl_ca_certs={tmp_path}/cert"
        with Limiter(url, on_outage="deny", timeout=PATIENCE) as limiter:
            assert limiter.check("three", "ada")
