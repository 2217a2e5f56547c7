"""gRPC and UCX."""

import re

from .. import services
from ..model import Probe, Sample
from ..processes import Command
from ..rig import Rig
from .one_shot import run_one_shot
from .report import run_client


def grpc_client_command(rig: Rig, address: str, depth: int) -> Command:
    return [rig.programs / "grpc-echo", "client", address, "block", depth, rig.seconds]


def grpc(transport: str, depth: int) -> Probe:
    def measure(rig: Rig) -> Sample:
        with services.reach(services.GRPC[transport], rig) as address:
            return run_client(rig, grpc_client_command(rig, address, depth))

    return Probe(f"gRPC {transport} depth {depth}", measure, ("grpc-echo",))


def _parse_ucx(text: str) -> Sample | None:
    line = re.search(r"^ *\d+ +(\d+\.\d+) ", text, re.MULTILINE)
    return {"p50_ns": 2000 * float(line[1])} if line else None  # From half of a round trip, in µs.


def ucx(transport: str) -> Probe:
    def measure(rig: Rig) -> Sample:
        def client(host: str, port: int) -> Command:
            return ["ucx_perftest", host, "-p", port, "-s", 32, "-f"]

        return run_one_shot(rig, services.UCX, client, _parse_ucx)

    return Probe(f"UCX {transport}", measure, ())
