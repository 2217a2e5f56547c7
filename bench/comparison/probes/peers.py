"""gRPC and UCX."""

import re

from .. import services
from ..machine import rdma_devices
from ..model import Probe, Sample
from ..processes import Command
from ..testbed import Testbed
from .one_shot import run_one_shot
from .report import run_client

# shm and rdma use UCX's lowest layer. On tcp it needs an interface's name, and is hardly faster.
_UCX_TESTS = {
    "shm": ("-t", "am_lat", "-x", "posix", "-d", "memory", "-n", "300000"),
    "rdma": ("-t", "am_lat", "-x", "rc_verbs", "-n", "2000", "-w", "200"),
    "tcp": ("-t", "ucp_am_lat", "-n", "10000", "-w", "1000"),
}


def grpc_client_command(testbed: Testbed, address: str, waiting: str, depth: int) -> Command:
    return [testbed.programs / "grpc-echo", "client", address, waiting, depth, testbed.seconds]


def grpc(transport: str, depth: int) -> Probe:
    """With a core for each side, gRPC is fastest when it spins on its queue."""

    def measure(testbed: Testbed) -> Sample:
        with services.address_of(services.GRPC[transport, "spin"], testbed) as address:
            return run_client(testbed, grpc_client_command(testbed, address, "spin", depth))

    return Probe(f"gRPC {transport} depth {depth}", measure, ("grpc-echo",))


def _parse_ucx(text: str) -> Sample | None:
    line = re.search(r"^ *\d+ +(\d+\.\d+) ", text, re.MULTILINE)
    return {"p50_ns": 2000 * float(line[1])} if line else None  # From half of a round trip, in µs.


def ucx(transport: str) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        device = ["-d", f"{testbed.device or rdma_devices()[0]}:1"] if transport == "rdma" else []

        def client(host: str, port: int) -> Command:
            return [
                *services.ucx_command(transport, testbed, port),
                host,
                "-s",
                32,
                "-f",
                *_UCX_TESTS[transport],
                *device,
            ]

        return run_one_shot(testbed, services.UCX[transport], client, _parse_ucx)

    return Probe(f"UCX {transport}", measure, ())
