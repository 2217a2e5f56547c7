"""The servers that probes call, whether started here or by `--serve` on another host."""

import os
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .machine import has_only_soft_roce
from .processes import Command, Process, run, spawn
from .testbed import Testbed


@dataclass(frozen=True)
class Service:
    name: str
    command: Callable[[Testbed, int], Command]  # Given the port.
    # This is for a server that does not announce its address, and ends after one client.
    is_listening: Callable[[Process, int], bool] | None = None


def _listens_on_tcp(server: Process, port: int) -> bool:
    sockets = {f"socket:[{fields[9]}]" for fields in _tcp_listeners(port)}
    try:
        return any(
            os.readlink(fd) in sockets for fd in Path(f"/proc/{server.child.pid}/fd").iterdir()
        )
    except OSError:  # The server has just closed a descriptor.
        return False


def _tcp_listeners(port: int) -> list[list[str]]:
    lines = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return [fields for fields in lines if fields[1].endswith(f":{port:04X}") and fields[3] == "0A"]


def _listens_on_rdma(server: Process, _port: int) -> bool:
    ids = run(["rdma", "resource", "show", "cm_id"], sorted(os.sched_getaffinity(0)))
    return any(
        "LISTEN" in line and f" pid {server.child.pid} " in line for line in ids.splitlines()
    )


def _darpc(prefix: str, *flags: str) -> Service:
    def command(testbed: Testbed, port: int) -> Command:
        address = f"{prefix}{testbed.host}:{port}"
        return [
            testbed.bench,
            "server",
            "--listen",
            address,
            "--allow-anonymous",
            "--quiet",
            *flags,
        ]

    return Service(" ".join([f"darpc {prefix or 'on every transport'}", *flags]), command)


def _grpc(transport: str, waiting: str) -> Service:
    def command(testbed: Testbed, port: int) -> Command:
        address = (
            f"{testbed.host}:{port}" if transport == "tcp" else f"unix-abstract:{uuid.uuid4()}"
        )
        return [testbed.programs / "grpc-echo", "server", address, waiting]

    return Service(f"gRPC {transport} {waiting}", command)


def ucx_command(transport: str, testbed: Testbed, port: int) -> Command:
    """Returns the arguments that client and server share."""
    settings = ["UCX_TLS=tcp"] if transport == "tcp" else []
    settings += ["UCX_NET_DEVICES=lo"] if testbed.host.startswith("127.") else []
    return ["env", *settings, "ucx_perftest", "-p", port]


def _ucx(transport: str) -> Service:
    return Service(f"UCX {transport}", partial(ucx_command, transport), _listens_on_tcp)


def perftest_command(tool: str, testbed: Testbed, port: int) -> Command:
    """Returns the arguments that client and server share."""
    size, count, at_its_best = {
        "ib_send_lat": (32, 2000, ()),
        "ib_send_bw": (32, 5120, ("--post_list=16", "--inline_size=32")),
        "ib_read_bw": (1 << 20, 30, ("--tx-depth=2",)),
        "ib_read_bw --events": (1 << 20, 30, ("--tx-depth=2",)),
    }[tool]
    count *= 1 if has_only_soft_roce() else 200
    device = ["-d", testbed.device] if testbed.device else []
    return [*tool.split(), "-R", "-F", "-p", port, "-s", size, "-n", count, *at_its_best, *device]


def _perftest(tool: str) -> Service:
    return Service(tool, partial(perftest_command, tool), _listens_on_rdma)


DARPC = {scheme: _darpc(f"{scheme}://") for scheme in ("shm", "tcp", "rdma")}
DARPC_BARE = _darpc("")
DARPC_DEEP = _darpc("shm://", "--depth", "16384")
DARPC_NO_STATISTICS = _darpc("shm://", "--no-statistics")
SOCKETS = Service(
    "sockets",
    lambda testbed, port: [testbed.bench, "floor-server", "--bind", f"{testbed.host}:{port}"],
)
GRPC = {
    (transport, waiting): _grpc(transport, waiting)
    for transport in ("unix", "tcp")
    for waiting in ("spin", "block")
}
UCX = {transport: _ucx(transport) for transport in ("shm", "rdma", "tcp")}
PERFTEST = {tool: _perftest(tool) for tool in ("ib_send_lat", "ib_send_bw", "ib_read_bw")}
SLEEPING_READER = _perftest("ib_read_bw --events")

# `--serve` runs these on successive ports. None of them spins without a client.
REMOTE = (DARPC["tcp"], SOCKETS, GRPC["tcp", "spin"], UCX["tcp"], DARPC["rdma"], *PERFTEST.values())
REMOTE_VERBS = (DARPC["rdma"], *PERFTEST.values())


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def start(
    service: Service, testbed: Testbed, cpus: list[int], port: int = 0
) -> Iterator[tuple[Process, str]]:
    """Starts the service here, and gives its address without a scheme once it is ready."""
    is_listening = service.is_listening
    if is_listening is not None:
        port = port or free_port()
    with spawn(service.command(testbed, port), cpus, discard=is_listening is not None) as server:
        if is_listening is None:
            yield server, server.listening_address().split("://")[-1]
        else:
            server.wait_until(partial(is_listening, server, port))
            yield server, f"{testbed.host}:{port}"


@contextmanager
def address_of(service: Service, testbed: Testbed) -> Iterator[str]:
    """The address of a server for one probe."""
    if testbed.remote_port is not None:
        yield f"{testbed.host}:{testbed.remote_port + REMOTE.index(service)}"
        if service.is_listening is not None:
            time.sleep(1)  # Its restart would take the server's core from the next probe.
    elif testbed.in_guest and service.is_listening is None:  # A start takes seconds there.
        yield testbed.fixture(service, lambda: start(service, testbed, [testbed.server_cpu]))[1]
    else:
        with start(service, testbed, [testbed.server_cpu]) as (_, address):
            yield address
