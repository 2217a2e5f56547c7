"""The NameNode and a datanode, through darpc-fs."""

import base64
import json
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..model import Probe, Sample
from ..processes import Command, Process, run, spawn
from ..testbed import Testbed
from .report import parse_report, run_client

PROGRAMS = ("namenode-rpc", "darpc-fs")
ANY_PORT = "shm://127.0.0.1:0"
MILLION = 1_000_000
_NAME_SIZE = 7
_PATHS_IN_COMMAND = 50_000
SLOW_S = 1800
_COUNT_A_WHILE = "n=0; while [ $n -lt 500000 ]; do n=$((n + 1)); done"


@contextmanager
def namenode(testbed: Testbed, *flags: str) -> Iterator[tuple[Process, str]]:
    with spawn(
        [testbed.programs / "namenode-rpc", "--listen", ANY_PORT, *flags], [testbed.server_cpu]
    ) as server:
        yield server, server.listening_address(SLOW_S)


def fs_command(testbed: Testbed, address: str, *words: str | int | float) -> Command:
    return [testbed.programs / "darpc-fs", "--namenode", address, *words]


def bench_command(testbed: Testbed, address: str, *words: str | int) -> Command:
    return fs_command(testbed, address, "--json", "bench", *words, "--seconds", testbed.seconds)


def tree(files: int) -> tuple[str | int, ...]:
    """Makes files four levels deep unless they are there, and looks them up."""
    return "lookup", "--nodes", files, "--dir", "/", "--keep"


def _lookups(testbed: Testbed) -> Sample:
    _, address = testbed.fixture("namenode", lambda: namenode(testbed, "--in-memory"))
    return run_client(testbed, bench_command(testbed, address, *tree(MILLION)))


def creates(depth: int) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        with tempfile.TemporaryDirectory(dir=testbed.scratch) as store:
            with namenode(testbed, "--data-dir", store) as (_, address):
                return run_client(
                    testbed, bench_command(testbed, address, "create", "--depth", depth, "--keep")
                )

    return Probe(f"durable creates at depth {depth}", measure, PROGRAMS)


def _reads(testbed: Testbed) -> Sample:
    with namenode(testbed, "--in-memory") as (_, address):
        flags = "--listen", ANY_PORT, "--namenode", address, "--capacity", "256MiB"
        command: Command = [testbed.programs / "datanode-rpc", "--in-memory", *flags]
        with spawn(command, [testbed.server_cpu]) as datanode:
            datanode.listening_address()
            return run_client(testbed, bench_command(testbed, address, "read"))


def _slowest_lookup_ns(testbed: Testbed, address: str, meanwhile: Command) -> float:
    """Makes a thousand lookups a second, and times each from its planned start."""
    request = json.dumps({"path": base64.b64encode(b"/small").decode()})
    load: Command = [testbed.programs / "darpc", "load", address, "namenode.NameNode/Stat", request]
    # It shares the timed client's core, and must not hold that up. Nor must this process, by
    # forking or reading.
    on_cue: Command = ["chrt", "--idle", 0, "sh", "-c", 'read -r _ && exec "$@"', "sh", *meanwhile]
    with (
        spawn(on_cue, [testbed.client_cpu], discard=True) as other,
        spawn(
            [*load, "--rate", 1000, "--seconds", SLOW_S, "--json"], [testbed.client_cpu]
        ) as client,
    ):
        time.sleep(0.3)
        other.output(b"\n")
        time.sleep(0.7)  # For work that goes on after the reply.
        client.child.send_signal(signal.SIGINT)
        return parse_report(client.child.communicate()[0].decode())["max_ns"]


def _huge_directory(testbed: Testbed) -> Sample:
    with namenode(testbed, "--in-memory") as (server, address):

        def fs(*words: str) -> str:
            return run(fs_command(testbed, address, *words), [testbed.client_cpu])

        fs("mkdir", "/small", "/big")
        empty_bytes = server.memory_bytes("VmRSS")
        for first in range(0, MILLION, _PATHS_IN_COMMAND):
            fs(
                "touch",
                *(f"/big/{n:0{_NAME_SIZE}}" for n in range(first, first + _PATHS_IN_COMMAND)),
            )
        return {
            "bytes_per_node": (server.memory_bytes("VmRSS") - empty_bytes) / MILLION - _NAME_SIZE,
            "control_ns": _slowest_lookup_ns(testbed, address, ["sh", "-c", _COUNT_A_WHILE]),
            "list_ns": _slowest_lookup_ns(
                testbed, address, fs_command(testbed, address, "ls", "/big")
            ),
            "remove_ns": _slowest_lookup_ns(
                testbed, address, fs_command(testbed, address, "rm", "-r", "/big")
            ),
        }


@contextmanager
def _filled_store(testbed: Testbed, files: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory(dir=testbed.scratch) as store:
        with namenode(testbed, "--data-dir", store) as (server, address):
            run(bench_command(testbed, address, *tree(files)), [testbed.client_cpu], SLOW_S)
            server.child.terminate()
            server.output()
        yield store


def restart(files: int) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        store = testbed.fixture(("store", files), lambda: _filled_store(testbed, files))
        start_ns = time.monotonic_ns()
        with namenode(testbed, "--data-dir", store) as (server, _):
            return {
                "ready_ns": time.monotonic_ns() - start_ns,
                "peak_bytes": server.memory_bytes("VmHWM"),
            }

    return Probe(f"restart with {files} files", measure, PROGRAMS)


LOOKUPS = Probe("lookups", _lookups, PROGRAMS)
READS = Probe("reads", _reads, (*PROGRAMS, "datanode-rpc"))
HUGE_DIRECTORY = Probe("huge directory", _huge_directory, (*PROGRAMS, "darpc_command"))
