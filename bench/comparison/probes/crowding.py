"""Clients and servers with fewer cores than they would use."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from .. import services
from ..model import Probe, Sample
from ..processes import Command, spawn
from ..rig import Rig
from .echo import client_command
from .peers import grpc_client_command
from .report import parse_report


@dataclass(frozen=True)
class Crowd:
    """The scheduler places all of its processes as it likes, on the same cores."""

    name: str
    title: str
    cores: int
    pairs: int = 1
    hogs: int = 0


CROWDS = (
    Crowd("one-core", "client and server on one core", cores=1),
    Crowd("pairs", "three clients and three servers on two cores", cores=2, pairs=3),
    Crowd("hogs", "beside two endless loops on two cores", cores=2, hogs=2),
)


def _total_rate(
    rig: Rig, crowd: Crowd, service: services.Service, client: Callable[[str], Command]
) -> Sample:
    cpus = [rig.client_cpu, rig.server_cpu][: crowd.cores]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(services.start(service, rig, cpus)) for _ in range(crowd.pairs)
        ]
        for _ in range(crowd.hogs):
            stack.enter_context(spawn(["sh", "-c", "while :; do :; done"], cpus))
        clients = [stack.enter_context(spawn(client(address), cpus)) for _, address in servers]
        reports = [parse_report(each.output(patience_s=rig.patience_s)) for each in clients]
    return {"calls_per_s": sum(report["calls_per_s"] for report in reports)}


def darpc(crowd: Crowd, scheme: str, depth: int) -> Probe:
    def measure(rig: Rig) -> Sample:
        def client(address: str) -> Command:
            return client_command(rig, f"{scheme}://{address}", "throughput", "--depth", depth)

        return _total_rate(rig, crowd, services.DARPC[scheme], client)

    return Probe(f"{crowd.name} {scheme} depth {depth}", measure)


def grpc(crowd: Crowd, transport: str, depth: int) -> Probe:
    def measure(rig: Rig) -> Sample:
        def client(address: str) -> Command:
            return grpc_client_command(rig, address, "block", depth)

        return _total_rate(rig, crowd, services.GRPC[transport, "block"], client)

    return Probe(f"{crowd.name} gRPC {transport} depth {depth}", measure, ("grpc-echo",))
