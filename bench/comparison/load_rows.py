"""The rows and the plot of a server under load, with their targets."""

from collections.abc import Iterator

from .model import Figure, Group, Plot, Probe, Row, Series, Unit, at_least, at_most
from .probes import load

_CLIENTS = (1, 40)
_PERCENTS = (120, 200, 1000)
_PLOTTED_PERCENTS = (50, 90, 120, 200, 400, 1000)


def _goodput(probe: Probe) -> Figure:
    return Figure(probe, "goodput", Unit.SHARE_OF_CAPACITY)


def _goodput_rows(scheme: str, works_us: tuple[int, ...]) -> Iterator[Row]:
    for work_us in works_us:
        for clients in _CLIENTS:
            for percent in _PERCENTS:
                yield Row(
                    f"goodput-{scheme}-{work_us}us-{clients}-{percent}",
                    f"Goodput on {scheme} at {percent}%, {work_us} µs handlers, "
                    f"{clients} client(s), against the capacity",
                    _goodput(load.overload(scheme, clients, work_us, percent)),
                    _goodput(load.overload(scheme, 1, work_us, 0)),
                    None if scheme == load.GRPC else at_least(0.9, 0.98),
                )


def _fairness_rows(scheme: str) -> Iterator[Row]:
    probe, is_peer = load.fairness(scheme), scheme == load.GRPC
    yield Row(
        f"light-p99-{scheme}",
        f"p99 of a light client beside 40 heavy clients, on {scheme}",
        Figure(probe, "p99_ns", Unit.MILLISECONDS),
        target=None if is_peer else at_most(100, 5),
    )
    yield Row(
        f"failed-calls-{scheme}",
        f"Calls that failed meanwhile, on {scheme}",
        Figure(probe, "errors", Unit.CALLS),
        target=None if is_peer else at_most(0),
    )


def _storm_row(scheme: str, connections: int) -> Row:
    def rate(at_once: int) -> Figure:
        return Figure(load.storm(scheme, connections, at_once), "calls_per_s", Unit.A_SECOND)

    title = f"Connects in a storm of {connections:,} on {scheme}, against one at a time"
    return Row(f"storm-{scheme}", title, rate(connections), rate(1), at_least(0.8, 1.5))


def _thread_rows(scheme: str) -> Iterator[Row]:
    def rate(polling: str) -> Figure:
        return Figure(load.threads(scheme, polling), "calls_per_s", Unit.THOUSAND_A_SECOND)

    for other in "blocking", "busy":
        title = f"64 threads on one {scheme} channel, against {other} polling"
        yield Row(
            f"threads-{scheme}-{other}", title, rate("adaptive"), rate(other), at_least(0.9, 1)
        )


def _plot() -> Plot:
    def series(scheme: str, work_us: int) -> Series:
        probes = [load.overload(scheme, 40, work_us, percent) for percent in _PLOTTED_PERCENTS]
        points = tuple((Figure(p, "offered", Unit.SHARE_OF_CAPACITY), _goodput(p)) for p in probes)
        name = "gRPC on tcp" if scheme == load.GRPC else f"darpc on {scheme}"
        return Series(f"{name}, {work_us} µs", points, dashed=work_us == 50)

    return Plot(
        "goodput-against-load",
        "Load that 40 clients offer, % of capacity",
        "Goodput, % of capacity",
        tuple(series(scheme, work) for scheme in ("shm", "tcp", load.GRPC) for work in (1000, 50)),
        y_scale="linear",
    )


def load_groups() -> tuple[Group, ...]:
    local, compared = ("shm", "tcp"), ("shm", "tcp", load.GRPC)
    goodput = tuple(row for scheme in compared for row in _goodput_rows(scheme, (50, 1000)))
    fairness = tuple(row for scheme in compared for row in _fairness_rows(scheme))
    crowds = (
        *(row for scheme in local for row in _thread_rows(scheme)),
        *(_storm_row(scheme, 10_000) for scheme in local),
    )
    # In the emulator, one message takes longer than the shorter handlers.
    verbs = (*_goodput_rows("rdma", (10_000,)), *_fairness_rows("rdma"), _storm_row("rdma", 1000))
    return (
        Group(
            "overload",
            "Past capacity, with deadlines of 100 ms",
            goodput,
            (_plot(),),
            most_rounds=3,
        ),
        Group("fairness", "A backlog of ten seconds, without deadlines", fairness, most_rounds=1),
        Group("crowds", "Many threads, and many new connections", crowds, most_rounds=3),
        Group("verbs-load", "Load on Soft-RoCE, in an emulator", verbs, most_rounds=3, verbs=True),
    )
