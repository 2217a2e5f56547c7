"""Exit status: 0 if all was measured, met or not; 1 if something was not; 2 for wrong usage."""

import dataclasses
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from . import baseline, machine, results
from .curves import curves
from .guest import measure_in_guest
from .model import Group, Round
from .options import Options, parse
from .prepare import prepare
from .processes import Failure
from .rounds import measure
from .rows import GROUPS
from .selection import select
from .serve import serve
from .testbed import ROOT, Testbed


def _choose(options: Options) -> list[Group]:
    if options.remote is None:
        local = select([*GROUPS, curves(["shm", "tcp"])], options.names, remote=False)
        return local if options.against is None else baseline.against(local, options.against)
    devices = machine.rdma_devices()
    kind = "software RDMA, not a NIC" if machine.has_only_soft_roce() else ", ".join(devices)
    groups = [
        dataclasses.replace(group, heading=f"Verbs on {kind}") if group.verbs else group
        for group in GROUPS
        if devices or not group.verbs
    ]
    return select(
        [*groups, curves(["rdma", "tcp"] if devices else ["tcp"])], options.names, remote=True
    )


def _list(groups: list[Group]) -> None:
    for group in groups:
        print(f"{group.name}: {group.heading}")
        for row in group.rows:
            print(f"  {row.name:28}{row.title}")
        for plot in group.plots:
            print(f"  {plot.name:28}A plot")


def _compare(groups: list[Group], testbed: Testbed, options: Options, output: Path) -> bool:
    for_guest = [group for group in groups if group.verbs and options.remote is None]
    rounds: dict[str, list[Round]] = {
        group.name: [] if group in for_guest else measure(group, testbed, options.rounds)
        for group in groups
    }
    if for_guest:
        rounds |= measure_in_guest(for_guest, testbed, options.rounds, options.against)
    command = shlex.join(["bench/compare", *sys.argv[1:]])
    print(results.write(groups, rounds, machine.describe(), command, output), end="")
    print(f"compare: the results are in {output}", file=sys.stderr)
    return all(
        rounds[group.name] and all(len(one) == len(group.probes()) for one in rounds[group.name])
        for group in groups
    )


def _run(groups: list[Group], options: Options) -> bool:
    build = options.build.resolve()
    earlier = baseline.directory_of(options.against, build) if options.against else None
    if not options.no_build:
        programs = {name for group in groups for probe in group.probes() for name in probe.programs}
        guest = any(group.verbs for group in groups) and not (options.serve or options.remote)
        prepare(ROOT, build, {"darpc-bench", "grpc-echo"} if options.serve else programs, guest)
        if options.against and earlier:
            baseline.extract(options.against, earlier / "source")
            prepare(earlier / "source", earlier / "build", programs, guest=False)
    output = (options.output or build / "compare").resolve()
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output) as scratch:
        testbed = Testbed(
            programs=build / "bin",
            scratch=Path(scratch),
            client_cpu=options.cpus[0],
            server_cpu=options.cpus[1],
            seconds=options.seconds,
            host=options.serve or options.remote or "127.0.0.1",
            remote_port=options.port if options.remote else None,
            device=options.device,
            baseline=earlier / "build/bin" if earlier else None,
        )
        if options.serve:
            serve(testbed, options.port)
        return _compare(groups, testbed, options, output)


def main() -> int:
    options = parse()
    if options.list:
        options.names = options.names or ["*"]
    try:
        options.against = options.against and baseline.resolve(options.against)
        groups = _choose(options)
    except LookupError as error:
        print(f"compare: {error}", file=sys.stderr)
        return 2
    if options.list:
        _list(groups)
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that children are ended.
    try:
        return 0 if _run(groups, options) else 1
    except (Failure, OSError) as failure:
        print(f"compare: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 0 if options.serve else 1


if __name__ == "__main__":
    sys.exit(main())
