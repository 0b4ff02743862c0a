from collections.abc import Iterator

import pytest
from servers import PATIENCE, Server, run_server

from rlserver import Limiter


@pytest.fixture
def server() -> Iterator[Server]:
    with run_server() as server:
        yield server


@pytest.fixture
def limiter(server: Server) -> Iterator[Limiter]:
    with Limiter(server.address, on_outage="allow", timeout=PATIENCE) as limiter:
        yield limiter
