"""gRPC's clients against darpc's server and gRPC's own, and both protocols under TLS."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import services
from ..model import Probe, Sample
from ..processes import Command, Failure, run
from ..services import Service
from ..testbed import ROOT, Testbed
from .echo import client_command
from .peers import grpc_client_command
from .report import run_client

_BOTH_PROGRAMS = ("darpc-bench", "grpc-echo")

# This is gRPC's prefix and then a Payload with 32 bytes.
_REQUEST = b"\0\0\0\0\x22" + b"\x0a\x20" + b"x" * 32


def h2load(server: Service) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        with tempfile.NamedTemporaryFile() as body, services.address_of(server, testbed) as address:
            body.write(_REQUEST)
            body.flush()
            length_ms = round(max(testbed.seconds, 0.5) * 1000)
            command: Command = [
                "h2load",
                "--max-concurrent-streams=64",
                "--warm-up-time=100ms",
                f"--duration={length_ms}ms",
                f"--data={body.name}",
                "--header=content-type: application/grpc",
                "--header=te: trailers",
                f"http://{address}/darpc.bench.Echo/Echo",
            ]
            text = run(command, [testbed.client_cpu], testbed.timeout_s)
        # A call that fails has the HTTP status 200 too, so only the replies' bytes are counted.
        data = re.search(r"\((\d+)\) data", text)
        if data is None or int(data[1]) == 0 or " 0 failed" not in text:
            raise Failure(f"h2load's calls failed: {text[-500:]}")
        return {"calls_per_s": int(data[1]) / len(_REQUEST) / (length_ms / 1000)}

    return Probe(f"h2load from {server.name}", measure, _BOTH_PROGRAMS)


def grpc_client(server: Service) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        with services.address_of(server, testbed) as address:
            return run_client(testbed, grpc_client_command(testbed, address, "spin", 1))

    return Probe(f"gRPC's client from {server.name}", measure, _BOTH_PROGRAMS)


@contextmanager
def _new_certificates(testbed: Testbed) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        run([ROOT / "tests/support/make_certificates.sh", directory], [testbed.client_cpu])
        yield Path(directory)


def _certificates(testbed: Testbed) -> Path:
    return testbed.fixture(_new_certificates, lambda: _new_certificates(testbed))


def _darpc_under_tls(testbed: Testbed) -> Sample:
    files = _certificates(testbed)
    identity: Command = ["--tls-cert", files / "server.pem", "--tls-key", files / "server.key"]
    plain = services.DARPC["tcp"]
    server = Service("darpc under TLS", lambda bed, port: [*plain.command(bed, port), *identity])
    with services.address_of(server, testbed) as address:
        command = client_command(testbed, f"tcp://{address}", "throughput")
        return run_client(testbed, [*command, "--tls-ca", files / "ca.pem"])


def _grpc_under_tls(testbed: Testbed) -> Sample:
    def with_tls(command: Command) -> Command:
        return [command[0], "--tls", _certificates(testbed), *command[1:]]

    plain = services.GRPC["tcp", "spin"]
    server = Service("gRPC under TLS", lambda bed, port: with_tls(plain.command(bed, port)))
    with services.address_of(server, testbed) as address:
        return run_client(testbed, with_tls(grpc_client_command(testbed, address, "spin", 64)))


DARPC_UNDER_TLS = Probe("darpc under TLS", _darpc_under_tls)
GRPC_UNDER_TLS = Probe("gRPC under TLS", _grpc_under_tls, ("grpc-echo",))
