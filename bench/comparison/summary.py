"""Computes medians and verdicts from the rounds."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from .model import Round, Row, Target


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    count: int


def spread_of(values: Iterable[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    return Spread(statistics.median(known), min(known), max(known), len(known)) if known else None


class Verdict(StrEnum):
    NO_TARGET = ""
    FAILED = "not measured"
    SHORT = "short"
    MET = "met"
    AIM_MET = "aim met"


@dataclass(frozen=True)
class Outcome:
    figure: Spread | None
    reference: Spread | None
    ratio: Spread | None
    verdict: Verdict


def _verdict(spread: Spread | None, target: Target | None) -> Verdict:
    if spread is None:
        return Verdict.FAILED
    if target is None:
        return Verdict.NO_TARGET
    if target.aim is not None and target.allows(spread.median, target.aim):
        return Verdict.AIM_MET
    return Verdict.MET if target.allows(spread.median, target.must) else Verdict.SHORT


def summarize(row: Row, rounds: Sequence[Round]) -> Outcome:
    """A ratio is taken within each round, since the machine's speed changes between them."""
    values = [row.figure.of(one) for one in rounds]
    figure = spread_of(values)
    if row.reference is None:
        return Outcome(figure, None, None, _verdict(figure, row.target))
    references = [row.reference.of(one) for one in rounds]
    scale = row.figure.unit.size / row.reference.unit.size
    ratio = spread_of(scale * a / b for a, b in zip(values, references) if a is not None and b)
    return Outcome(figure, spread_of(references), ratio, _verdict(ratio, row.target))
