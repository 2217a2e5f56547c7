"""Picks rows and plots by name."""

import dataclasses
from collections.abc import Sequence
from fnmatch import fnmatchcase

from .model import Group, Plot, Row


def select(groups: Sequence[Group], patterns: Sequence[str], remote: bool) -> list[Group]:
    """A pattern names a row, a plot or a group. None means all that is not opt-in.

    Raises LookupError for a pattern that names nothing.
    """
    unused = set(patterns)

    def wanted(group: Group, item: Row | Plot) -> bool:
        if remote and not item.remote:
            return False
        matching = {p for p in patterns if fnmatchcase(item.name, p) or fnmatchcase(group.name, p)}
        unused.difference_update(matching)
        return bool(matching) if patterns else not group.opt_in

    chosen = [
        dataclasses.replace(
            group,
            rows=tuple(row for row in group.rows if wanted(group, row)),
            plots=tuple(plot for plot in group.plots if wanted(group, plot)),
        )
        for group in groups
    ]
    if unused:
        where = " that can be measured remotely" if remote else ""
        raise LookupError(f"no row{where} is named {', '.join(sorted(unused))}; see --list")
    return [group for group in chosen if group.rows or group.plots]
