"""darpc-bench: its clients and its floors."""

from .. import services
from ..model import Probe, Sample
from ..processes import Command, run
from ..testbed import Testbed
from .report import parse_report, run_client


def client_command(
    testbed: Testbed, address: str, *words: str | int, stretch: float = 1
) -> Command:
    return [
        testbed.bench,
        *words,
        "--connect",
        address,
        "--seconds",
        testbed.seconds * stretch,
        "--json",
    ]


def call(
    scheme: str, *words: str | int, server: services.Service | None = None, stretch: float = 1
) -> Probe:
    """`stretch` lengthens a run that is slow to warm up."""
    service = server or services.DARPC[scheme]

    def measure(testbed: Testbed) -> Sample:
        with services.address_of(service, testbed) as address:
            return run_client(
                testbed, client_command(testbed, f"{scheme}://{address}", *words, stretch=stretch)
            )

    return Probe(" ".join(map(str, [scheme, *words, "from", service.name])), measure)


def loops(count: int) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        cpus = [testbed.client_cpu, testbed.server_cpu][:count]
        cores = ",".join(map(str, cpus))
        command: Command = [
            testbed.bench,
            "loops",
            "--cores",
            cores,
            "--seconds",
            testbed.seconds,
            "--json",
        ]
        return parse_report(run(command, cpus, testbed.timeout_s))

    return Probe(f"{count} loops", measure)


def _run_floor(testbed: Testbed, *words: str | int, as_server: bool = False) -> Sample:
    # The side that is timed takes the first CPU.
    cpus = (
        [testbed.server_cpu, testbed.client_cpu]
        if as_server
        else [testbed.client_cpu, testbed.server_cpu]
    )
    timing = ["--cores", f"{cpus[0]},{cpus[1]}", "--seconds", str(testbed.seconds), "--json"]
    return parse_report(run([testbed.bench, "floor", *words, *timing], cpus, testbed.timeout_s))


def floor(*words: str | int) -> Probe:
    return Probe(" ".join(map(str, ["floor", *words])), lambda testbed: _run_floor(testbed, *words))


def _sockets(testbed: Testbed) -> Sample:
    with services.address_of(services.SOCKETS, testbed) as address:
        return _run_floor(testbed, "sockets", "--peer", address)


def _fdatasync(testbed: Testbed) -> Sample:
    """On the NameNode's core: a sync can cost half as much where the disk's interrupts arrive."""
    words = "fdatasync", "--size", 128, "--directory", str(testbed.scratch)
    return _run_floor(testbed, *words, as_server=True)


SOCKETS = Probe("floor sockets", _sockets)
FDATASYNC = Probe("floor fdatasync", _fdatasync)
