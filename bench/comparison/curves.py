"""The plots."""

from .model import Figure, Group, Plot, Probe, Series, Unit
from .probes import echo, peers

_RATES = (10_000, 100_000, 300_000, 1_000_000, 3_000_000, 6_000_000)
_SIZES = (4 << 10, 32 << 10, 256 << 10, 1 << 20, 16 << 20)
_GRPC_DEPTHS = (1, 8, 64)


def _latencies(label: str, probes: list[Probe]) -> list[Series]:
    def points(field: str) -> tuple[tuple[Figure, Figure], ...]:
        return tuple(
            (
                Figure(probe, "calls_per_s", Unit.THOUSAND_A_SECOND),
                Figure(probe, field, Unit.MICROSECONDS),
            )
            for probe in probes
        )

    return [
        Series(f"{label}, median", points("p50_ns")),
        Series(f"{label}, p99", points("p99_ns"), dashed=True),
    ]


def _bandwidths(label: str, probes: list[Probe]) -> Series:
    return Series(
        label,
        tuple(
            (
                Figure(probe, "size", Unit.KIBIBYTES),
                Figure(probe, "bytes_per_s", Unit.GIGABYTES_A_SECOND),
            )
            for probe in probes
        ),
    )


def curves(transports: list[str]) -> Group:
    latencies: list[Series] = []
    bandwidths: list[Series] = []
    for name in transports:
        paced = [echo.call(name, "paced", "--rate", rate) for rate in _RATES]
        latencies += _latencies(f"darpc on {name}", paced)
        bulk = [echo.call(name, "bulk", "--size", size) for size in _SIZES]
        bandwidths.append(_bandwidths(f"darpc on {name}", bulk))
    latencies += _latencies(
        "gRPC, closed loop", [peers.grpc("tcp", depth) for depth in _GRPC_DEPTHS]
    )
    if "shm" in transports:
        rings = [echo.floor("two-copy", "--size", size) for size in _SIZES]
        bandwidths.append(_bandwidths("bare two-copy ring", rings))
    plots = (
        Plot(
            "latency-against-load",
            "Thousand calls a second, as reached",
            "Latency, µs",
            tuple(latencies),
            remote=True,
        ),
        Plot("bandwidth-against-size", "Attachment, KiB", "GB/s", tuple(bandwidths), remote=True),
    )
    return Group("plots", "Plots", plots=plots, most_rounds=5)
