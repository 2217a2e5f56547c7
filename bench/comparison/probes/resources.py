"""What a server costs in processor time and memory."""

import resource
import time

from .. import services
from ..model import Probe, Sample
from ..processes import Command, spawn
from ..testbed import Testbed
from .echo import client_command
from .report import run_client


def idle_server(scheme: str) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        with services.start(services.DARPC[scheme], testbed, [testbed.server_cpu]) as (
            server,
            address,
        ):
            run_client(testbed, client_command(testbed, f"{scheme}://{address}", "latency"))
            cpu_ns, start_ns = server.cpu_ns(), time.monotonic_ns()
            time.sleep(15 * testbed.seconds)
            return {"share": (server.cpu_ns() - cpu_ns) / (time.monotonic_ns() - start_ns)}

    return Probe(f"idle {scheme} server", measure)


def _children_user_ns() -> float:
    return 1e9 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


def large_echo(size: int) -> Probe:
    """Two echoes, of which the second is timed. The CPU time is that of both, on both sides."""

    def measure(testbed: Testbed) -> Sample:
        before = _children_user_ns()
        serve: Command = [testbed.bench, "server", "--listen", "shm://127.0.0.1:0", "--size", size]
        with spawn(serve, [testbed.server_cpu]) as server:
            call = ["latency", "--connect", server.listening_address(), "--size", str(size)]
            sample = run_client(testbed, [testbed.bench, *call, "--seconds", 0.001, "--json"])
            sample["peak_bytes"] = server.memory_bytes("VmHWM")
        return sample | {"user_ns": _children_user_ns() - before}

    return Probe(f"echo of {size} bytes", measure)
