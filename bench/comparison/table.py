"""The results as Markdown."""

import math
from collections.abc import Sequence

from .model import Figure, Group, Round, Row
from .summary import Spread, summarize

_COLUMNS = ("Row", "Measure", "darpc", "Reference", "Ratio", "Must reach", "Aim", "Verdict")


def number(value: float) -> str:
    """Three significant digits, and all of those before the point."""
    if value == 0:
        return "0"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(float(f'{value:.3g}')))))}f}"


def _with_range(spread: Spread, symbol: str) -> str:
    text = f"{number(spread.median)}{symbol}"
    return text if spread.count == 1 else f"{text} ({number(spread.low)} to {number(spread.high)})"


def _median(spread: Spread | None, figure: Figure) -> str:
    return f"{number(spread.median)} {figure.unit.symbol}" if spread else ""


def _bounds(row: Row) -> list[str]:
    if row.target is None:
        return ["", ""]
    sign = "≥" if row.target.higher_is_better else "≤"
    symbol = "x" if row.reference else ""
    bounds = row.target.must, row.target.aim
    return ["" if bound is None else f"{sign} {bound:,g}{symbol}" for bound in bounds]


def _cells(row: Row, rounds: Sequence[Round]) -> list[str]:
    outcome = summarize(row, rounds)
    if row.reference is not None:
        ratio = _with_range(outcome.ratio, "x") if outcome.ratio else ""
        values = [
            _median(outcome.figure, row.figure),
            _median(outcome.reference, row.reference),
            ratio,
        ]
    else:
        alone = _with_range(outcome.figure, f" {row.figure.unit.symbol}") if outcome.figure else ""
        values = [alone, "", ""]
    judged = outcome.ratio if row.reference else outcome.figure
    lost = (
        f" ({judged.count} of {len(rounds)} rounds)"
        if judged and judged.count < len(rounds)
        else ""
    )
    return [f"`{row.name}`", row.title, *values, *_bounds(row), (outcome.verdict + lost).strip()]


def markdown(group: Group, rounds: Sequence[Round]) -> str:
    lines = [_COLUMNS, ["---"] * len(_COLUMNS), *(_cells(row, rounds) for row in group.rows)]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    return f"### {group.heading}\n\nRounds: {len(rounds)}.\n\n{table}"
