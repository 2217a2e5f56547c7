"""Runs the probes of a group in turn."""

import sys
import time

from .model import Group, Round
from .processes import Failure
from .testbed import Testbed

_FAILURES_BEFORE_GIVING_UP = 2


def measure(group: Group, testbed: Testbed, count: int) -> list[Round]:
    """Every other round runs backwards, so that no probe always follows another."""
    probes = group.probes()
    count = min(count, group.most_rounds or count)
    failures = {probe.name: 0 for probe in probes}
    rounds: list[Round] = []
    started = time.monotonic()
    with testbed.fixtures:
        for index in range(count):
            rounds.append({})
            for probe in reversed(probes) if index % 2 else probes:
                if failures[probe.name] == _FAILURES_BEFORE_GIVING_UP:
                    continue
                try:
                    rounds[-1][probe.name] = probe.run(testbed)
                except Failure as failure:
                    failures[probe.name] += 1
                    print(f"compare: {probe.name}: {failure}", file=sys.stderr)
            seconds = time.monotonic() - started
            print(
                f"compare: {group.name}: round {index + 1} of {count}, {seconds:.0f} s",
                file=sys.stderr,
            )
    return rounds
