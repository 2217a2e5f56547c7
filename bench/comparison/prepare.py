"""Installs and builds what the chosen probes need, through tools/setup.sh."""

import subprocess
from collections.abc import Set
from pathlib import Path

from .processes import Failure
from .testbed import ROOT


def _setup(*words: str | Path) -> None:
    script = 'set -euo pipefail; source tools/setup.sh; "$@" >&2'
    if subprocess.run(["bash", "-c", script, "compare", *words], cwd=ROOT).returncode != 0:
        raise Failure(f"`{' '.join(map(str, words))}` failed")


def prepare(source: Path, build: Path, programs: Set[str], guest: bool) -> None:
    simulated = not programs.isdisjoint({"darpc-bench-simulated", "darpc-bench-lone-call"})
    purposes = ["build", "peers"] + ["tests"] * simulated + ["guest"] * guest
    _setup("install_packages", *purposes)
    _setup("configure", build, "-S", source, *["-DDARPC_BUILD_TESTS=ON"] * simulated)
    if targets := sorted(programs - {"grpc-echo"}):
        _setup("build", build, *targets)
    if "grpc-echo" in programs:
        peer, output = build / "grpc-peer", f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={build}/bin"
        _setup("cmake", "-S", source / "bench/grpc", "-B", peer, "--log-level=WARNING", output)
        _setup("build", peer)
