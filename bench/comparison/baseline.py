"""Measures the rows against an earlier commit, in place of their usual references."""

import dataclasses
import shutil
import subprocess
import tempfile
from pathlib import Path

from .model import Group, Probe, Row, Sample
from .processes import Failure
from .testbed import ROOT, Testbed

# The rows' `against_release` targets are for this commit.
_RELEASE = "9297821"

_LONE_CALL_FILES = ("counting.h", "counting.cc", "lone_call.cc", "lone_call.cmake")


def _git(*words: str | Path) -> str:
    result = subprocess.run(["git", *words], cwd=ROOT, capture_output=True, text=True)
    if result.returncode != 0:
        raise Failure(f"git {words[0]}: {result.stderr.strip()}")
    return result.stdout.strip()


def resolve(revision: str) -> str:
    """Returns the full name of a commit. Raises LookupError if there is none."""
    try:
        return _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except Failure:
        raise LookupError(f"--against: no commit is named {revision}") from None


def directory_of(commit: str, build: Path) -> Path:
    """Holds the commit's `source` and `build`."""
    return build / "against" / commit[:12]


def extract(commit: str, source: Path) -> None:
    if source.exists():
        return
    source.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        archive, tree = Path(scratch, "source.tar"), Path(scratch, "tree")
        _git("archive", "--output", archive, commit)
        shutil.unpack_archive(archive, tree)
        simulated = tree / "bench/simulated"
        if simulated.is_dir() and not (simulated / "lone_call.cmake").exists():
            for name in _LONE_CALL_FILES:
                shutil.copy(ROOT / "bench/simulated" / name, simulated)
            with (simulated / "CMakeLists.txt").open("a") as lists:
                lists.write("include(lone_call.cmake)\n")
        tree.rename(source)


def _on_baseline(probe: Probe) -> Probe:
    def measure(testbed: Testbed) -> Sample:
        assert testbed.baseline is not None
        return probe.run(dataclasses.replace(testbed, programs=testbed.baseline))

    return Probe(f"{probe.name}, of the baseline", measure, probe.programs)


def against(groups: list[Group], commit: str) -> list[Group]:
    def convert(row: Row) -> Row:
        return Row(
            row.name,
            f"{row.title.split(', against ')[0]}, against commit {commit[:7]}",
            row.figure,
            dataclasses.replace(row.figure, probe=_on_baseline(row.figure.probe)),
            row.against_release if commit.startswith(_RELEASE) else None,
        )

    return [
        dataclasses.replace(group, rows=tuple(map(convert, group.rows)), plots=())
        for group in groups
        if group.rows
    ]
