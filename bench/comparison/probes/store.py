"""The store's failover, its two engines, its copies and its flushes."""

import json
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count

from ..model import Probe, Sample
from ..processes import Command, Failure, run, spawn
from ..services import free_port
from ..testbed import ROOT, Testbed
from .namenode import ANY_PORT, MILLION, PROGRAMS, SLOW_S, bench_command, fs_command, namenode, tree
from .report import parse_report, run_client

_WITH_DATANODES = (*PROGRAMS, "datanode-rpc")
_RECORD_BYTES = 64
_names = count()


def _psql(testbed: Testbed, url: str, statement: str) -> None:
    run(["psql", "--no-psqlrc", "--command", statement, url], [testbed.client_cpu])


@contextmanager
def _postgres(testbed: Testbed) -> Iterator[str]:
    """Gives the server's URL without a database. It shares the NameNode's CPU."""
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as directory,
        spawn([ROOT / "tools/postgres", directory, port], [testbed.server_cpu]) as server,
    ):
        is_ready = ["pg_isready", "--quiet", "--host", "127.0.0.1", "--port", str(port)]
        server.wait_until(lambda: subprocess.run(is_ready).returncode == 0)
        yield f"postgresql://darpc:open-sesame@127.0.0.1:{port}"
        server.child.send_signal(signal.SIGQUIT)
        server.child.wait()


def _new_database(testbed: Testbed) -> str:
    server = testbed.fixture("postgres", lambda: _postgres(testbed))
    name = f"store{next(_names)}"
    _psql(testbed, f"{server}/postgres", f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@contextmanager
def _store_flags(testbed: Testbed, engine: str) -> Iterator[tuple[str, str]]:
    if engine == "postgres":
        yield "--store", _new_database(testbed)
        return
    with tempfile.TemporaryDirectory(dir=testbed.scratch) as directory:
        yield "--data-dir", directory


@contextmanager
def _filled(testbed: Testbed, engine: str) -> Iterator[tuple[str, str]]:
    """A store with a million files, and no NameNode."""
    with _store_flags(testbed, engine) as flags:
        with namenode(testbed, *flags) as (server, address):
            run(bench_command(testbed, address, *tree(MILLION)), [testbed.client_cpu], SLOW_S)
            server.child.terminate()
            server.output()
        if engine == "postgres":
            _psql(testbed, flags[1], "VACUUM darpc_records")
            _psql(testbed, flags[1], "CHECKPOINT")
        yield flags


def lookups(engine: str) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        flags = testbed.fixture(("filled", engine), lambda: _filled(testbed, engine))
        _, address = testbed.fixture(("serving", engine), lambda: namenode(testbed, *flags))
        return run_client(testbed, bench_command(testbed, address, *tree(MILLION)))

    return Probe(f"lookups on {engine}", measure, PROGRAMS)


def takeover(how: signal.Signals) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        flags = testbed.fixture(("filled", "postgres"), lambda: _filled(testbed, "postgres"))
        with (
            namenode(testbed, *flags) as (leader, first),
            namenode(testbed, *flags) as (standby, second),
        ):
            touch = fs_command(testbed, f"{first},{second}", "--timeout", "1m", "touch", "/")
            run(touch, [testbed.client_cpu])
            start_ns = time.monotonic_ns()
            leader.child.send_signal(how)
            run(touch, [testbed.client_cpu])
            took_ns = time.monotonic_ns() - start_ns
            standby.child.terminate()
            standby.output()
        return {"takeover_ns": took_ns}

    return Probe(f"takeover after {how.name}", measure, PROGRAMS)


def _postgres_creates(testbed: Testbed) -> Sample:
    with namenode(testbed, "--store", _new_database(testbed)) as (_, address):
        command = fs_command(testbed, address, "--json", "bench", "create", "--keep")
        return run_client(testbed, [*command, "--depth", 64, "--seconds", 1])


def _pgbench(testbed: Testbed) -> Sample:
    url = _new_database(testbed)
    _psql(testbed, url, "CREATE TABLE rows (value bigint)")
    command: Command = [
        "pgbench",
        "--no-vacuum",
        "--protocol=prepared",
        "--time=1",
        "--file=-",
        url,
    ]
    with spawn(command, [testbed.client_cpu]) as client:
        report = client.output(b"INSERT INTO rows VALUES (1);")
    rate = re.search(r"^tps = ([0-9.]+)", report, re.MULTILINE)
    if rate is None:
        raise Failure(f"pgbench gave no rate: {report[:200]}")
    return {"calls_per_s": float(rate[1])}


@contextmanager
def _datanode(testbed: Testbed, address: str, *flags: str) -> Iterator[None]:
    command: Command = [
        testbed.programs / "datanode-rpc",
        "--listen",
        ANY_PORT,
        "--namenode",
        address,
    ]
    with spawn([*command, "--capacity", "4GiB", *flags], [testbed.server_cpu]) as datanode:
        datanode.listening_address()
        yield


@contextmanager
def _three_hosts(testbed: Testbed) -> Iterator[str]:
    with ExitStack() as stack:
        root = stack.enter_context(tempfile.TemporaryDirectory(dir=testbed.scratch))
        _, address = stack.enter_context(namenode(testbed, "--data-dir", f"{root}/names"))
        for host in "abc":
            flags = "--host", host, "--data-dir", f"{root}/{host}"
            stack.enter_context(_datanode(testbed, address, *flags))
        yield address


def writes(replicas: int) -> Probe:
    """Counts the bytes of all copies, and keeps twelve copies in flight."""

    def measure(testbed: Testbed) -> Sample:
        address = testbed.fixture("three hosts", lambda: _three_hosts(testbed))
        command = fs_command(testbed, address, "--json", "bench", "write", "--seconds", 1)
        sample = run_client(testbed, [*command, "--replicas", replicas, "--depth", 12 // replicas])
        return {"bytes_per_s": replicas * sample["bytes_per_s"]}

    return Probe(f"writes with {replicas} copies", measure, _WITH_DATANODES)


class _Flusher:
    """Appends small records to files of one NameNode, which sleeps whenever it is idle."""

    def __init__(self, testbed: Testbed, stack: ExitStack) -> None:
        self._testbed = testbed
        flags = stack.enter_context(_store_flags(testbed, "rocksdb"))
        self._server, self._address = stack.enter_context(
            namenode(testbed, *flags, "--polling", "blocking")
        )
        stack.enter_context(_datanode(testbed, self._address, "--in-memory"))
        self._records: dict[str, int] = {}

    def _fs(self, *words: str | int | float) -> str:
        command = fs_command(self._testbed, self._address, "--json", *words)
        return run(command, [self._testbed.client_cpu])

    def _flush_for(self, directory: str, seconds: float) -> int:
        """Returns the number of flushes."""
        where = "--dir", directory, "--keep"
        parse_report(
            self._fs("bench", "flush", *where, "--io-size", _RECORD_BYTES, "--seconds", seconds)
        )
        records: int = json.loads(self._fs("ls", directory))[0]["size"] // _RECORD_BYTES
        added = records - self._records.get(directory, 0)
        self._records[directory] = records
        return added

    def cpu_ns_after(self, directory: str, records: int) -> float:
        while (missing := records - self._records.get(directory, 0)) > 0:
            self._flush_for(directory, 1 if missing > 20_000 else 0.05)
        before_ns = self._server.cpu_ns()
        flushes = self._flush_for(directory, self._testbed.seconds)
        return (self._server.cpu_ns() - before_ns) / flushes


@contextmanager
def _flusher(testbed: Testbed) -> Iterator[_Flusher]:
    with ExitStack() as stack:
        yield _Flusher(testbed, stack)


def flushes(records: int, reuses_file: bool) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        flusher = testbed.fixture("flusher", lambda: _flusher(testbed))
        directory = f"/{records}" if reuses_file else f"/{records}-{next(_names)}"
        return {"cpu_ns": flusher.cpu_ns_after(directory, records)}

    return Probe(f"flushes after {records}", measure, _WITH_DATANODES)


POSTGRES_CREATES = Probe("durable creates on postgres", _postgres_creates, PROGRAMS)
PGBENCH = Probe("pgbench", _pgbench, ())
