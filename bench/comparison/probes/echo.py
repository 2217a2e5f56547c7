"""darpc-bench: its clients and its floors."""

from .. import services
from ..model import Probe, Sample
from ..processes import Command, run
from ..rig import Rig
from .report import parse_report, run_client


def client_command(rig: Rig, address: str, *words: str | int, stretch: float = 1) -> Command:
    return [rig.bench, *words, "--connect", address, "--seconds", rig.seconds * stretch, "--json"]


def call(
    scheme: str, *words: str | int, server: services.Service | None = None, stretch: float = 1
) -> Probe:
    """`stretch` lengthens a run that is slow to warm up."""
    service = server or services.DARPC[scheme]

    def measure(rig: Rig) -> Sample:
        with services.reach(service, rig) as address:
            return run_client(
                rig, client_command(rig, f"{scheme}://{address}", *words, stretch=stretch)
            )

    return Probe(" ".join(map(str, [scheme, *words, "from", service.name])), measure)


def _run_floor(rig: Rig, *words: str | int, as_server: bool = False) -> Sample:
    # The side that is timed takes the first.
    cpus = [rig.server_cpu, rig.client_cpu] if as_server else [rig.client_cpu, rig.server_cpu]
    timing = ["--cores", f"{cpus[0]},{cpus[1]}", "--seconds", str(rig.seconds), "--json"]
    return parse_report(run([rig.bench, "floor", *words, *timing], cpus, rig.patience_s))


def floor(*words: str | int) -> Probe:
    return Probe(" ".join(map(str, ["floor", *words])), lambda rig: _run_floor(rig, *words))


def _sockets(rig: Rig) -> Sample:
    with services.reach(services.SOCKETS, rig) as address:
        return _run_floor(rig, "sockets", "--peer", address)


def _fdatasync(rig: Rig) -> Sample:
    """On the NameNode's core: a sync can cost half as much where the disk's interrupts arrive."""
    words = "fdatasync", "--size", 128, "--directory", str(rig.scratch)
    return _run_floor(rig, *words, as_server=True)


SOCKETS = Probe("floor sockets", _sockets)
FDATASYNC = Probe("floor fdatasync", _fdatasync)
