"""The rows of the store's failover, copies and flushes, with their targets."""

from signal import Signals

from .model import Figure, Group, Row, Unit, at_least, at_most
from .probes import store


def _engines() -> Group:
    def lookups(engine: str) -> Figure:
        return Figure(store.lookups(engine), "calls_per_s", Unit.MILLION_A_SECOND)

    rows = (
        Row(
            "store-lookups-postgres",
            "Random lookups in a million files on PostgreSQL, against RocksDB",
            lookups("postgres"),
            lookups("rocksdb"),
            at_least(0.95, 1),
        ),
        Row(
            "store-lookups-rocksdb",
            "Random lookups in a million files on RocksDB",
            lookups("rocksdb"),
            against_release=at_least(0.95, 1),
        ),
    )
    return Group("store-engines", "The store's two engines, on shm", rows)


def _takeover() -> Group:
    rows = tuple(
        Row(
            f"store-takeover-{state}",
            f"Takeover from a {state} leader, with a million files",
            Figure(store.takeover(how), "takeover_ns", Unit.SECONDS),
            target=at_most(10, 3),
        )
        for state, how in (("killed", Signals.SIGKILL), ("frozen", Signals.SIGSTOP))
    )
    return Group("store-takeover", "The store's failover, on shm", rows, most_rounds=3)


def _writing() -> Group:
    def written(replicas: int) -> Figure:
        return Figure(store.writes(replicas), "bytes_per_s", Unit.GIGABYTES_A_SECOND)

    rows = (
        Row(
            "store-creates-postgres",
            "Durable creates at depth 64 on PostgreSQL, against single-row commits of pgbench",
            Figure(store.POSTGRES_CREATES, "calls_per_s", Unit.THOUSAND_A_SECOND),
            Figure(store.PGBENCH, "calls_per_s", Unit.THOUSAND_A_SECOND),
            at_least(5, 15),
        ),
        Row(
            "store-three-copies",
            "Bytes stored by a write with three copies, against plain writes",
            written(3),
            written(1),
            at_least(0.9),
        ),
        Row(
            "store-flush",
            "The NameNode's CPU time for the 100,000th flush of a file, against the 1,000th",
            Figure(store.flushes(100_000, reuses_file=True), "cpu_ns", Unit.MICROSECONDS),
            Figure(store.flushes(1000, reuses_file=False), "cpu_ns", Unit.MICROSECONDS),
            at_most(1.5, 1),
        ),
    )
    return Group("store-writing", "Writing to the store, on shm", rows, most_rounds=7)


def store_groups() -> tuple[Group, ...]:
    return _engines(), _takeover(), _writing()
