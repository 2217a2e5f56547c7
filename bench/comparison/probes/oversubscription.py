"""Clients and servers with fewer cores than they would use."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from .. import services
from ..model import Probe, Sample
from ..processes import Command, spawn
from ..testbed import Testbed
from .echo import client_command
from .peers import grpc_client_command
from .report import parse_report


@dataclass(frozen=True)
class Placement:
    """The scheduler places all of its processes as it likes, on the same cores."""

    name: str
    title: str
    cores: int
    pairs: int = 1
    hogs: int = 0


PLACEMENTS = (
    Placement("one-core", "client and server on one core", cores=1),
    Placement("pairs", "three clients and three servers on two cores", cores=2, pairs=3),
    Placement("hogs", "beside two endless loops on two cores", cores=2, hogs=2),
)


def _total_rate(
    testbed: Testbed,
    placement: Placement,
    service: services.Service,
    client: Callable[[str], Command],
) -> Sample:
    cpus = [testbed.client_cpu, testbed.server_cpu][: placement.cores]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(services.start(service, testbed, cpus))
            for _ in range(placement.pairs)
        ]
        for _ in range(placement.hogs):
            stack.enter_context(spawn(["sh", "-c", "while :; do :; done"], cpus))
        clients = [stack.enter_context(spawn(client(address), cpus)) for _, address in servers]
        reports = [parse_report(each.output(timeout_s=testbed.timeout_s)) for each in clients]
    return {"calls_per_s": sum(report["calls_per_s"] for report in reports)}


def darpc(placement: Placement, scheme: str, depth: int) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        def client(address: str) -> Command:
            return client_command(testbed, f"{scheme}://{address}", "throughput", "--depth", depth)

        return _total_rate(testbed, placement, services.DARPC[scheme], client)

    return Probe(f"{placement.name} {scheme} depth {depth}", measure)


def grpc(placement: Placement, transport: str, depth: int) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        def client(address: str) -> Command:
            return grpc_client_command(testbed, address, "block", depth)

        return _total_rate(testbed, placement, services.GRPC[transport, "block"], client)

    return Probe(f"{placement.name} gRPC {transport} depth {depth}", measure, ("grpc-echo",))
