"""The command line."""

import argparse
import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path

from .testbed import ROOT

_EXAMPLES = """examples:
  bench/compare                                 everything but the group `restart`
  bench/compare shm-latency 'tcp-*' --rounds 3
  bench/compare shm --against HEAD~1
  bench/compare --serve 192.0.2.1               on one host, and then on another:
  bench/compare --remote 192.0.2.1"""


@dataclass(init=False)
class Options:
    names: list[str]
    rounds: int
    seconds: float
    cpus: list[int]
    build: Path
    no_build: bool
    output: Path | None
    serve: str | None
    remote: str | None
    against: str | None
    port: int
    device: str | None
    list: bool


def cpu_list(text: str) -> list[int]:
    return [int(cpu) for cpu in text.split(",")]


def ipv4(text: str) -> str:
    return str(ipaddress.IPv4Address(text))


def parse() -> Options:
    parser = argparse.ArgumentParser(
        prog="bench/compare",
        description="Measures darpc, its peers and the bare floors in interleaved rounds.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    allowed = os.sched_getaffinity(0)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="rows, plots or groups; * and ? are wildcards")
    add("--list", action="store_true", help="print the names, and measure nothing")
    add("--rounds", type=int, default=11, metavar="N", help="(default: %(default)s)")
    add(
        "--seconds",
        type=float,
        default=0.2,
        metavar="S",
        help="of each measurement (default: %(default)s)",
    )
    add(
        "--cpus",
        type=cpu_list,
        default=sorted(allowed)[:2],
        metavar="CLIENT,SERVER",
        help="(default: the first two)",
    )
    add("--build", type=Path, default=ROOT / "build", metavar="DIR", help="(default: build)")
    add("--no-build", action="store_true", help="install and build nothing")
    add(
        "--output",
        type=Path,
        metavar="DIR",
        help="for the results (default: compare/ in the build)",
    )
    side = parser.add_mutually_exclusive_group().add_argument
    side("--serve", type=ipv4, metavar="IPV4", help="run the servers, for anybody, on this address")
    side("--remote", type=ipv4, metavar="IPV4", help="measure against the servers of --serve")
    side("--against", metavar="COMMIT", help="build that commit, and use it as each reference")
    add("--port", type=int, default=9070, help="the first of their eight (default: %(default)s)")
    add("--device", help="the RDMA device, for perftest (default: its own choice)")
    options = parser.parse_args(namespace=Options())
    if options.rounds < 1 or not 0.01 <= options.seconds <= 60:
        parser.error("--rounds must be 1 or more, and --seconds from 0.01 to 60")
    if not 1 <= options.port <= 65528:
        parser.error("--port must be from 1 to 65528")
    if len(options.cpus) != 2 or len(allowed.intersection(options.cpus)) != 2:
        parser.error(f"--cpus takes two different CPUs of {sorted(allowed)}")
    return options
