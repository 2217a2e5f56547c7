"""Writes what a run has measured."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import plots, table
from .model import Group, Round, Row
from .summary import summarize


def _row_json(row: Row, rounds: Sequence[Round]) -> dict[str, object]:
    return {
        "title": row.title,
        "unit": row.figure.unit.symbol,
        "reference_unit": row.reference.unit.symbol if row.reference else None,
        "target": dataclasses.asdict(row.target) if row.target else None,
        **dataclasses.asdict(summarize(row, rounds)),
    }


def write(
    groups: Sequence[Group],
    rounds: Mapping[str, list[Round]],
    machine: str,
    command: str,
    directory: Path,
) -> str:
    """Writes table.md, the plots and results.json with every sample. Returns the table."""
    tables = [table.markdown(group, rounds[group.name]) for group in groups if group.rows]
    text = "\n".join([f"Measured by `{command}` on {machine}.\n", *tables])
    (directory / "table.md").write_text(text)
    rows = {row.name: _row_json(row, rounds[group.name]) for group in groups for row in group.rows}
    everything = {"machine": machine, "command": command, "rows": rows, "rounds": rounds}
    (directory / "results.json").write_text(json.dumps(everything, indent=1) + "\n")
    for group in groups:
        for plot in group.plots:
            plots.draw(plot, rounds[group.name], machine, directory)
    return text
