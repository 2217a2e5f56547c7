"""Every row of the table, with its target."""

from .fleet_rows import fleet_group
from .load_rows import load_groups
from .model import Figure, Group, Probe, Row, Unit, at_least, at_most
from .probes import (
    echo,
    grpc,
    namenode,
    oversubscription,
    peers,
    perftest,
    redis,
    resources,
    simulated,
)
from .services import DARPC, DARPC_BARE, DARPC_DEEP, DARPC_NO_STATISTICS, GRPC
from .store_rows import store_groups

MIB = 1 << 20


def _trip(probe: Probe, field: str = "p50_ns") -> Figure:
    return Figure(probe, field, Unit.MICROSECONDS)


def _rate(probe: Probe, unit: Unit = Unit.MILLION_A_SECOND) -> Figure:
    return Figure(probe, "calls_per_s", unit)


def _slow_rate(probe: Probe) -> Figure:
    return _rate(probe, Unit.THOUSAND_A_SECOND)


def _speed(probe: Probe, field: str = "bytes_per_s") -> Figure:
    return Figure(probe, field, Unit.GIGABYTES_A_SECOND)


def _verbs() -> Group:
    trip, rate = _trip(echo.call("rdma", "latency")), _slow_rate(echo.call("rdma", "throughput"))
    rows = (
        Row(
            "verbs-latency",
            "Round trip, against two trips of `ib_send_lat`",
            trip,
            _trip(perftest.SEND_LAT),
            at_most(1.3, 1.1),
            remote=True,
        ),
        Row(
            "verbs-latency-ucx",
            "Round trip, against UCX's untyped active messages",
            trip,
            _trip(peers.ucx("rdma")),
        ),
        Row(
            "verbs-latency-beside-tcp",
            "Round trip beside a quiet tcp listener, against without",
            _trip(echo.call("rdma", "latency", server=DARPC_BARE)),
            trip,
        ),
        Row(
            "verbs-rate",
            "Calls at depth 64, against the messages of `ib_send_bw`",
            rate,
            _slow_rate(perftest.SEND_BW),
            at_least(4, 8),
            remote=True,
        ),
        Row(
            "verbs-rate-beside-tcp",
            "Calls beside a quiet tcp listener, against without",
            _slow_rate(echo.call("rdma", "throughput", server=DARPC_BARE)),
            rate,
        ),
        Row(
            "verbs-bulk",
            "1 MiB attachments, against `ib_read_bw`",
            _speed(echo.call("rdma", "bulk")),
            _speed(perftest.READ_BW),
            at_least(0.9, 0.98),
            remote=True,
        ),
        Row(
            "verbs-bulk-events",
            "1 MiB attachments, against an `ib_read_bw` that sleeps",
            _speed(echo.call("rdma", "bulk")),
            _speed(perftest.SLEEPING_READ_BW),
        ),
        Row(
            "verbs-small-attachments",
            "Calls with an attachment of 4 KiB, two in flight",
            _slow_rate(echo.call("rdma", "bulk", "--size", 4096)),
            remote=True,
            against_release=at_least(2, 4),
        ),
    )
    return Group("verbs", "Verbs on Soft-RoCE, in an emulator", rows, verbs=True)


def _verbs_idle() -> Group:
    row = Row(
        "verbs-idle-cpu",
        "A server after its last call",
        Figure(resources.idle_server("rdma"), "share", Unit.SHARE_OF_CORE),
    )
    return Group(
        "verbs-idle",
        "An idle server on Soft-RoCE, in an emulator",
        (row,),
        most_rounds=1,
        verbs=True,
    )


def _instructions() -> Group:
    own = Figure(simulated.INSTRUCTIONS, "darpc", Unit.INSTRUCTIONS)
    row = Row(
        "verbs-instructions",
        "darpc's own for a pipelined call, client plus server",
        own,
        target=at_most(800, 500),
    )
    lone = (
        Row(
            f"lone-instructions-{transport}",
            f"darpc's own for a lone call on {transport}, client plus server",
            Figure(simulated.lone_instructions(transport), "darpc", Unit.INSTRUCTIONS),
            against_release=at_most(0.65, 0.5),
        )
        for transport in ("shm", "verbs")
    )
    heading = "Instructions, with verbs on the simulated NIC"
    return Group("instructions", heading, (row, *lone), most_rounds=3)


def _shm() -> Group:
    trip, rate = _trip(echo.call("shm", "latency")), _rate(echo.call("shm", "throughput"))
    rows = (
        Row(
            "shm-latency",
            "Round trip, against a bare ping-pong",
            trip,
            _trip(echo.floor("ping-pong")),
            at_most(2.2, 1.5),
            against_release=at_most(0.8, 0.6),
        ),
        Row(
            "shm-latency-protobuf",
            "Round trip, against a ping-pong with protobuf",
            trip,
            _trip(echo.floor("protobuf")),
        ),
        Row(
            "shm-latency-ucx",
            "Round trip, against UCX's untyped active messages",
            trip,
            _trip(peers.ucx("shm")),
        ),
        Row(
            "shm-latency-beside-tcp",
            "Round trip beside a quiet tcp listener, against without",
            _trip(echo.call("shm", "latency", server=DARPC_BARE)),
            trip,
        ),
        Row(
            "shm-rate",
            "Calls at depth 64, against a bare ring with protobuf",
            rate,
            _rate(echo.floor("protobuf", "--depth", 64)),
            at_least(0.55, 0.7),
        ),
        Row(
            "shm-rate-statistics",
            "Calls with statistics, against without",
            rate,
            _rate(echo.call("shm", "throughput", server=DARPC_NO_STATISTICS)),
        ),
        Row(
            "shm-rate-beside-tcp",
            "Calls beside a quiet tcp listener, against without",
            _rate(echo.call("shm", "throughput", server=DARPC_BARE)),
            rate,
        ),
        Row(
            "shm-rate-grpc",
            "Calls at depth 64, against gRPC on a Unix socket",
            rate,
            _rate(peers.grpc("unix", 64)),
            at_least(100),
        ),
        Row(
            "shm-bulk",
            "1 MiB attachments, against a bare two-copy ring",
            _speed(echo.call("shm", "bulk", "--depth", 1)),
            _speed(echo.floor("two-copy", "--size", MIB)),
            at_least(0.7, 0.9),
        ),
        Row(
            "shm-bulk-two",
            "1 MiB attachments with two in flight, against a bare two-copy ring",
            _speed(echo.call("shm", "bulk")),
            _speed(echo.floor("two-copy", "--size", MIB)),
            at_least(0.8, 0.95),
        ),
        Row(
            "shm-bulk-copy",
            "Time to read an attachment of 8 MiB, against a copy",
            _trip(echo.call("shm", "bulk", "--depth", 1, "--size", 8 * MIB)),
            _trip(echo.floor("copy", "--size", 8 * MIB)),
        ),
    )
    return Group("shm", "Shared memory", rows)


def _tcp() -> Group:
    trip, rate = _trip(echo.call("tcp", "latency")), _rate(echo.call("tcp", "throughput"))
    rows = (
        Row(
            "tcp-latency",
            "Round trip, against spinning sockets",
            trip,
            _trip(echo.SOCKETS),
            at_most(1.3, 1.1),
            remote=True,
        ),
        Row(
            "tcp-latency-ucx",
            "Round trip, against UCX's untyped active messages",
            trip,
            _trip(peers.ucx("tcp")),
            remote=True,
        ),
        Row(
            "tcp-latency-grpc",
            "Round trip, against gRPC",
            trip,
            _trip(peers.grpc("tcp", 1)),
            remote=True,
        ),
        Row(
            "tcp-rate",
            "Calls at depth 64, against gRPC",
            rate,
            _rate(peers.grpc("tcp", 64)),
            at_least(25, 50),
            remote=True,
        ),
    )
    return Group("tcp", "TCP", rows)


def _grpc() -> Group:
    ours, theirs = DARPC["tcp"], GRPC["tcp", "spin"]
    rows = (
        Row(
            "grpc-h2load",
            "Calls of h2load on 64 streams, against gRPC's server",
            _slow_rate(grpc.h2load(ours)),
            _slow_rate(grpc.h2load(theirs)),
            at_least(2.5, 5),
        ),
        Row(
            "grpc-latency",
            "Round trip of gRPC's client, against gRPC's server",
            _trip(grpc.grpc_client(ours)),
            _trip(grpc.grpc_client(theirs)),
            at_most(1, 0.7),
        ),
        Row(
            "grpc-client-rate",
            "Calls at depth 64 with darpc speaking gRPC on both sides, against gRPC",
            _slow_rate(echo.call("grpc", "throughput", server=ours)),
            _slow_rate(peers.grpc("tcp", 64)),
        ),
        Row(
            "tls-rate",
            "Calls at depth 64 in darpc's protocol under TLS, against gRPC under TLS",
            _rate(grpc.DARPC_UNDER_TLS),
            _rate(grpc.GRPC_UNDER_TLS),
            at_least(15, 30),
        ),
    )
    return Group("grpc", "gRPC and TLS on loopback", rows)


def _connections() -> Group:
    idle = "Calls beside 1,000 idle connections on {}, against alone"
    alone = {name: _rate(echo.call(name, "throughput")) for name in ("tcp", "shm")}
    many = echo.call("shm", "throughput", "--connections", 256, stretch=3)
    rows = (
        *(
            Row(
                f"idle-{name}",
                idle.format(name),
                _rate(echo.call(name, "throughput", "--idle", 1000)),
                figure,
                at_least(0.9, 0.98),
            )
            for name, figure in alone.items()
        ),
        Row(
            "busy-256",
            "Calls of 256 connections on shm, each at depth 64, against one",
            _rate(many),
            alone["shm"],
            at_least(0.65, 0.9),
        ),
        Row(
            "busy-deep",
            "Calls of one shm connection at depth 16,384, against depth 64",
            _rate(echo.call("shm", "throughput", "--depth", 16384, server=DARPC_DEEP, stretch=3)),
            alone["shm"],
        ),
        Row(
            "two-loops",
            "Calls of two cores that each call themselves, against one core",
            _rate(echo.loops(2)),
            _rate(echo.loops(1)),
            at_least(1.85, 2),
        ),
        Row(
            "idle-simulated",
            idle.format("the simulated NIC"),
            _rate(simulated.rate(1000)),
            _rate(simulated.rate(0)),
            at_least(0.9, 0.98),
        ),
    )
    return Group("connections", "Many connections", rows)


def _mixed() -> Group:
    # The warm-up is a tenth of the run, and must last until each buffer's pages have been touched.
    mixed = echo.call("shm", "paced", "--beside", 64 * MIB, stretch=15)
    full_speed = _speed(echo.call("shm", "bulk", "--size", 64 * MIB, stretch=2))
    rows = (
        Row(
            "mixed-p99",
            "p99 of 10,000 small calls a second, against a copy of 2 MiB",
            _trip(mixed, "p99_ns"),
            _trip(echo.floor("copy", "--size", 2 * MIB)),
            at_most(1, 0.125),
        ),
        Row(
            "mixed-bulk",
            "The attachments meanwhile, against alone; `mixed-p99` counts only if this is met",
            _speed(mixed, "beside_bytes_per_s"),
            full_speed,
            at_least(0.5),
        ),
    )
    return Group("mixed", "Small calls beside 64 MiB attachments, on one shm connection", rows)


def _spinning() -> Group:
    rows = tuple(
        Row(
            f"{placement.name}-{name}-{depth}",
            f"Calls on {name} at depth {depth}, {placement.title}",
            _slow_rate(oversubscription.darpc(placement, name, depth)),
            _slow_rate(oversubscription.grpc(placement, "unix" if name == "shm" else name, depth)),
            at_least(1),
        )
        for placement in oversubscription.PLACEMENTS
        for depth in (1, 64)
        for name in ("shm", "tcp")
    )
    return Group("spinning", "Too few cores, against gRPC under the same conditions", rows)


def _resources() -> Group:
    small, large = resources.large_echo(64 * MIB), resources.large_echo(640 * MIB)

    def growth(name: str, what: str, field: str, unit: Unit) -> Row:
        title = f"{what} for an echo of 640 MiB, against one of 64 MiB"
        return Row(f"growth-{name}", title, Figure(large, field, unit), Figure(small, field, unit))

    rows = (
        Row(
            "shm-idle-cpu",
            "A server after its last call",
            Figure(resources.idle_server("shm"), "share", Unit.SHARE_OF_CORE),
        ),
        growth("time", "Round trip", "p50_ns", Unit.MILLISECONDS),
        growth("cpu", "CPU time outside the kernel", "user_ns", Unit.MILLISECONDS),
        growth("memory", "The server's peak memory", "peak_bytes", Unit.MEBIBYTES),
    )
    return Group("resources", "Processor time and memory, on shm", rows, most_rounds=3)


def _namenode() -> Group:
    rows = (
        Row(
            "namenode-lookups",
            "Random lookups in a million files, against pipelined GETs of Redis",
            _rate(namenode.LOOKUPS),
            _rate(redis.GETS),
            at_least(2),
        ),
        Row(
            "namenode-create",
            "A durable create, against a bare `fdatasync`",
            _trip(namenode.creates(1)),
            _trip(echo.FDATASYNC),
            at_most(2),
        ),
        Row(
            "namenode-create-rate",
            "Durable creates at depth 64, against bare `fdatasync`s",
            _slow_rate(namenode.creates(64)),
            _slow_rate(echo.FDATASYNC),
            at_least(10),
        ),
        Row(
            "namenode-read",
            "Reads from a memory datanode, against `darpc-bench bulk`",
            _speed(namenode.READS),
            _speed(echo.call("shm", "bulk")),
            at_least(0.6),
        ),
    )
    return Group("namenode", "The NameNode, on shm", rows)


def _namespace() -> Group:
    def stall(field: str) -> Figure:
        return Figure(namenode.HUGE_DIRECTORY, field, Unit.MILLISECONDS)

    size = Figure(namenode.HUGE_DIRECTORY, "bytes_per_node", Unit.BYTES)
    rows = (
        Row(
            "namespace-node-size",
            "Resident memory for a node, less its name",
            size,
            target=at_most(200),
        ),
        Row(
            "namespace-stall-control",
            "Slowest lookup beside a process that only counts",
            stall("control_ns"),
        ),
        Row(
            "namespace-stall-list",
            "Slowest lookup while it is listed",
            stall("list_ns"),
            target=at_most(5),
        ),
        Row(
            "namespace-stall-remove",
            "Slowest lookup while it is removed",
            stall("remove_ns"),
            target=at_most(5),
        ),
    )
    return Group("namespace", "A directory of a million files", rows, most_rounds=3)


def _restart() -> Group:
    small, large = namenode.restart(1_000_000), namenode.restart(10_000_000)
    rows = tuple(
        Row(
            f"restart-{name}",
            f"{title} with 10 million files, against 1 million",
            Figure(large, field, unit),
            Figure(small, field, unit),
            at_most(12),
        )
        for name, title, field, unit in (
            ("time", "Time until it listens", "ready_ns", Unit.SECONDS),
            ("memory", "Peak memory", "peak_bytes", Unit.MEBIBYTES),
        )
    )
    return Group("restart", "Restarting the NameNode", rows, most_rounds=3, opt_in=True)


GROUPS = (
    _verbs(),
    _verbs_idle(),
    _instructions(),
    _shm(),
    _tcp(),
    _grpc(),
    _connections(),
    _mixed(),
    _spinning(),
    *load_groups(),
    fleet_group(),
    _resources(),
    _namenode(),
    _namespace(),
    *store_groups(),
    _restart(),
)
