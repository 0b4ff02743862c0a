"""Real servers for the tests, on ports that the system chooses."""

import os
import re
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import redis

PATIENCE = 20.0  # Long, for a busy machine. Only a failing test waits for it.
POLICIES = Path(__file__).with_name("policies.yaml")


class Server:
    def __init__(self, process: subprocess.Popen[str], port: int) -> None:
        self.process = process
        self.port = port
        self.address = f"127.0.0.1:{port}"

    def info(self, field: str) -> int:
        with redis.Redis("127.0.0.1", self.port) as client:
            return client.info()[field]

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


@contextmanager
def run_server(*flags: str, port: int = 0, policies: Path = POLICIES) -> Iterator[Server]:
    command = [os.environ["RLSERVER_BINARY"], "--port", str(port), "--policies", str(policies), *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            while not (ready := re.search(r"ready to accept connections.*?addr=\S+:(\d+)", log)):
                line = process.stderr.readline()
                assert line, f"the server did not start: {log}"
                log += line
            yield Server(process, int(ready[1]))
        finally:
            process.kill()


@contextmanager
def refusing_port() -> Iterator[int]:
    """Hold a port on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def drop_first_reply(server: Server) -> Iterator[str]:
    """Proxy two connections of one command each, and close the first in place of its reply."""

    def serve() -> None:
        for is_dropped in (True, False):
            with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", server.port)) as upstream:
                upstream.sendall(client.recv(65536))
                reply = upstream.recv(65536)
                if not is_dropped:
                    client.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
