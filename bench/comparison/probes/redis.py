"""Redis, as the NameNode's peer."""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..model import Probe, Sample
from ..processes import Command, Failure, run, spawn
from ..testbed import Testbed

_KEYS = 1_000_000


@contextmanager
def _filled_server(testbed: Testbed) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:  # A socket's path must be short.
        socket = Path(directory) / "socket"
        serve: Command = [
            "redis-server",
            "--port",
            0,
            "--unixsocket",
            socket,
            "--save",
            "",
            "--dir",
            directory,
        ]
        with spawn(serve, [testbed.server_cpu], discard=True) as server:
            server.wait_until(socket.exists)
            with spawn(["redis-cli", "-s", socket, "--pipe"], [testbed.client_cpu]) as loader:
                # The keys that redis-benchmark asks for.
                loader.output(b"".join(b"SET key:%012d %032d\r\n" % (n, n) for n in range(_KEYS)))
            if run(["redis-cli", "-s", socket, "dbsize"], [testbed.client_cpu]).strip() != str(
                _KEYS
            ):
                raise Failure("Redis has not taken all the keys")
            yield socket


def _gets(testbed: Testbed) -> Sample:
    socket = testbed.fixture("redis", lambda: _filled_server(testbed))
    # Several pipelines keep both sides at work.
    load: Command = [
        "-t",
        "get",
        "-r",
        _KEYS,
        "-c",
        4,
        "-P",
        64,
        "-n",
        round(2e6 * testbed.seconds),
    ]
    text = run(
        ["redis-benchmark", "-s", socket, "--csv", *load], [testbed.client_cpu], testbed.timeout_s
    )
    return {"calls_per_s": float(next(csv.DictReader(text.splitlines()))["rps"])}


GETS = Probe("Redis GET", _gets, ())
