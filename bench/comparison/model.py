"""The terms in which rows.py and curves.py say what to measure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum

from .testbed import Testbed

Sample = dict[str, float]
Round = dict[str, Sample]  # By the probe's name. A probe that failed is missing.


class Unit(Enum):
    """A unit has a symbol, and a size in the units of a sample."""

    MICROSECONDS = "µs", 1e3
    MILLISECONDS = "ms", 1e6
    SECONDS = "s", 1e9
    THOUSAND_A_SECOND = "k/s", 1e3
    MILLION_A_SECOND = "M/s", 1e6
    GIGABYTES_A_SECOND = "GB/s", 1e9
    BYTES = "bytes", 1.0
    KIBIBYTES = "KiB", 1024.0
    MEBIBYTES = "MiB", float(1 << 20)
    INSTRUCTIONS = "instructions", 1.0
    SHARE_OF_CORE = "% of a core", 0.01
    SHARE_OF_CAPACITY = "% of capacity", 0.01
    A_SECOND = "/s", 1.0
    CALLS = "calls", 1.0

    def __init__(self, symbol: str, size: float) -> None:
        self.symbol = symbol
        self.size = size


@dataclass(frozen=True)
class Probe:
    name: str  # Rows of one group share the samples of probes with the same name.
    run: Callable[[Testbed], Sample]
    programs: tuple[str, ...] = ("darpc-bench",)  # These are built first.


@dataclass(frozen=True)
class Figure:
    probe: Probe
    field: str
    unit: Unit

    def of(self, one_round: Round) -> float | None:
        sample = one_round.get(self.probe.name)
        return None if sample is None else sample[self.field] / self.unit.size


@dataclass(frozen=True)
class Target:
    must: float
    aim: float | None
    higher_is_better: bool

    def allows(self, value: float, bound: float) -> bool:
        return value >= bound if self.higher_is_better else value <= bound


def at_least(must: float, aim: float | None = None) -> Target:
    return Target(must, aim, higher_is_better=True)


def at_most(must: float, aim: float | None = None) -> Target:
    return Target(must, aim, higher_is_better=False)


@dataclass(frozen=True)
class Row:
    """The target is for `figure` over `reference`; with no reference, for the figure itself."""

    name: str
    title: str
    figure: Figure
    reference: Figure | None = None
    target: Target | None = None
    remote: bool = False  # Whether it can be measured against another host.
    against_release: Target | None = None  # The target for `figure` over that of the release.

    def figures(self) -> Iterator[Figure]:
        if self.reference is not None:
            yield self.reference
        yield self.figure


@dataclass(frozen=True)
class Series:
    label: str
    points: tuple[tuple[Figure, Figure], ...]
    dashed: bool = False  # A dashed series has the colour of the series before it.


@dataclass(frozen=True)
class Plot:
    name: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    remote: bool = False
    y_scale: str = "log"

    def figures(self) -> Iterator[Figure]:
        for series in self.series:
            for point in series.points:
                yield from point


@dataclass(frozen=True)
class Group:
    """The probes of a group run in turn, round after round."""

    name: str
    heading: str
    rows: tuple[Row, ...] = ()
    plots: tuple[Plot, ...] = ()
    most_rounds: int | None = None  # Limits a group that is slow and varies little.
    verbs: bool = False  # Runs in the Soft-RoCE guest, unless there is a remote host.
    opt_in: bool = False

    def probes(self) -> list[Probe]:
        items: tuple[Row | Plot, ...] = self.rows + self.plots
        figures = [figure for item in items for figure in item.figures()]
        return list({figure.probe.name: figure.probe for figure in figures}.values())
