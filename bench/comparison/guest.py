"""Measures in one boot of the Soft-RoCE guest, where this package runs again."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .baseline import against
from .model import Group, Round
from .rounds import measure
from .rows import GROUPS
from .selection import select
from .testbed import ROOT, Testbed

_NO_COMMIT = "-"


def measure_in_guest(
    groups: list[Group], testbed: Testbed, count: int, commit: str | None
) -> dict[str, list[Round]]:
    names = [row.name for group in groups for row in group.rows]
    limit_s = 120 + count * len(names) * (20 + 10 * testbed.seconds)
    with tempfile.TemporaryDirectory(dir=testbed.scratch) as directory:
        shared = Path(directory)  # All that the guest sees of the project.
        shutil.copy(testbed.bench, shared)
        if testbed.baseline is not None:
            shutil.copy(testbed.baseline / testbed.bench.name, shared / "baseline")
        shutil.copytree(ROOT / "bench/comparison", shared / "comparison")
        inside = [
            "/usr/bin/python3",
            "-B",
            "-m",
            "comparison.guest",
            str(count),
            str(testbed.seconds),
            commit or _NO_COMMIT,
        ]
        environment = {"SOFTROCE_TIMEOUT": f"{limit_s:.0f}", **os.environ}
        command = [str(ROOT / "tools/softroce-run"), *inside, *names]
        subprocess.run(command, cwd=shared, env=environment, stdout=sys.stderr)
        result = shared / "rounds.json"
        rounds: dict[str, list[Round]] = json.loads(result.read_text()) if result.exists() else {}
        return rounds


def _main(count: str, seconds: str, commit: str, *names: str) -> None:
    own = Path(tempfile.mkdtemp())  # A program starts several times faster from here.
    shutil.copy("darpc-bench", own)
    # The emulator needs longer than the host to warm up.
    testbed = Testbed(own, own, client_cpu=0, server_cpu=1, seconds=max(float(seconds), 0.5))
    testbed = dataclasses.replace(testbed, host="192.0.2.1", device="rxe0", in_guest=True)
    groups = select(GROUPS, names, remote=False)
    if commit != _NO_COMMIT:
        earlier = Path(tempfile.mkdtemp())
        shutil.copy("baseline", earlier / "darpc-bench")
        testbed = dataclasses.replace(testbed, baseline=earlier)
        groups = against(groups, commit)
    rounds = {group.name: measure(group, testbed, int(count)) for group in groups}
    Path("rounds.json").write_text(json.dumps(rounds))


if __name__ == "__main__":
    _main(*sys.argv[1:])
