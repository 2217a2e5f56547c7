"""gRPC and UCX."""

import re

from .. import services
from ..model import Probe, Sample
from ..processes import Command
from ..rig import Rig
from .one_shot import run_one_shot
from .report import run_client

# On shm its lowest layer. On tcp that needs the name of an interface, and is hardly faster.
_UCX_TESTS = {
    "shm": ("-t", "am_lat", "-x", "posix", "-d", "memory", "-n", "300000"),
    "tcp": ("-t", "ucp_am_lat", "-n", "10000", "-w", "1000"),
}


def grpc_client_command(rig: Rig, address: str, waiting: str, depth: int) -> Command:
    return [rig.programs / "grpc-echo", "client", address, waiting, depth, rig.seconds]


def grpc(transport: str, depth: int) -> Probe:
    """With a core for each side, it is fastest when it spins on its queue."""

    def measure(rig: Rig) -> Sample:
        with services.reach(services.GRPC[transport, "spin"], rig) as address:
            return run_client(rig, grpc_client_command(rig, address, "spin", depth))

    return Probe(f"gRPC {transport} depth {depth}", measure, ("grpc-echo",))


def _parse_ucx(text: str) -> Sample | None:
    line = re.search(r"^ *\d+ +(\d+\.\d+) ", text, re.MULTILINE)
    return {"p50_ns": 2000 * float(line[1])} if line else None  # From half of a round trip, in µs.


def ucx(transport: str) -> Probe:
    def measure(rig: Rig) -> Sample:
        def client(host: str, port: int) -> Command:
            return [
                *services.ucx_command(transport, rig, port),
                host,
                "-s",
                32,
                "-f",
                *_UCX_TESTS[transport],
            ]

        return run_one_shot(rig, services.UCX[transport], client, _parse_ucx)

    return Probe(f"UCX {transport}", measure, ())
