"""Slow handlers, many threads and storms of connections."""

from .. import services
from ..model import Probe, Sample
from ..processes import Command, run
from ..testbed import Testbed
from . import echo
from .report import parse_report

GRPC = "grpc"  # It stands in for a scheme, and means gRPC's server and client over tcp.


def _probe(scheme: str, name: str, flags: dict[str, int], stretch: float) -> Probe:
    """A run without one good reply is a result here."""
    is_grpc = scheme == GRPC
    service = services.GRPC["tcp", "spin"] if is_grpc else services.DARPC[scheme]

    def command(testbed: Testbed, address: str) -> Command:
        if is_grpc:
            seconds = testbed.seconds * stretch
            return [testbed.programs / "grpc-echo", name, address, *flags.values(), seconds]
        words = [f"--{flag}={value}" for flag, value in flags.items()]
        return echo.client_command(testbed, f"{scheme}://{address}", name, *words, stretch=stretch)

    def measure(testbed: Testbed) -> Sample:
        with services.address_of(service, testbed) as address:
            text = run(command(testbed, address), [testbed.client_cpu], testbed.timeout_s)
        return parse_report(text, may_be_empty=True)

    programs = ("grpc-echo",) if is_grpc else ("darpc-bench",)
    return Probe(" ".join(map(str, [scheme, name, *flags.values()])), measure, programs)


def overload(scheme: str, clients: int, work_us: int, percent: int) -> Probe:
    return _probe(
        scheme, "overload", {"clients": clients, "work-us": work_us, "percent": percent}, 3
    )


def fairness(scheme: str) -> Probe:
    return _probe(scheme, "fairness", {}, 3)


def threads(scheme: str, polling: str) -> Probe:
    return echo.call(scheme, "threads", "--polling", polling, stretch=2)


def storm(scheme: str, connections: int, at_once: int) -> Probe:
    return echo.call(scheme, "storm", "--connections", connections, "--depth", at_once)
